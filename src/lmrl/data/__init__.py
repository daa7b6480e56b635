"""Readers, the DataModules, their sampler and collate, and the bundled samples."""
