"""Fine-tune language models by cross-entropy or by reward."""
