"""Training the nodule network."""
