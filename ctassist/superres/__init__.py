"""The upscaling job: finer pixels, or thinner slices."""
