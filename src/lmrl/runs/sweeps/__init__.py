"""`-m`: a job for each combination of values, run by Hydra, and then ranked and plotted."""
