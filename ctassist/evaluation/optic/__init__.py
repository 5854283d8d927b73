"""Cross-validating the optic networks."""
