"""Upscaling: finer pixels, or thinner slices. `ctassist.upscale` and `ctassist.upscale_to_disk` drive these jobs."""
