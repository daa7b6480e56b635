"""Readers, the DataModule, its sampler and collate, and the bundled samples."""
