"""Training and evaluating the upscaling networks."""
