"""Training and cross-validating the optic networks."""
