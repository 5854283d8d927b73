"""Training the upscaling networks."""
