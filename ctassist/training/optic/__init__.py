"""Training the optic networks."""
