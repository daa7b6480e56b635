"""Plans, sentences and prompt templates, as plain strings."""
