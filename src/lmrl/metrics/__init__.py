"""Plan accuracy, ROUGE and BLEU, from text alone."""
