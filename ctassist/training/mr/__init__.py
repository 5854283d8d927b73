"""Training the networks for T1, on images that are generated from label maps."""
