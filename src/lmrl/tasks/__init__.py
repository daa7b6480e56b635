"""The LightningModules, and how they are evaluated."""
