"""From a config to a run folder: composition, assembly, logging, checkpoints and results."""
