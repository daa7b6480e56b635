"""Loading models, and the policy interface through which they decode and score."""
