"""Training and evaluating the nodule network."""
