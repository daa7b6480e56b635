"""The Hydra configs, installed as `lmrl.conf`."""
