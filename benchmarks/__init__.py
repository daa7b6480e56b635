"""lmrl's speed beside its peers', on the CPU of a Linux machine. Run `python -m benchmarks --help`."""
