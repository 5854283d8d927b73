"""Upscaling: finer pixels, or thinner slices.

A request (`mode`) becomes `steps` and a `task` for one scan. The `job` hands that to the `model`, a few slices at a
time, and the result to `output/`. The model's stages are in `running/`.

Only `with_torch/` and the two `pipelines` may import PyTorch. They serve training, a GPU and the export of graphs,
and the rest knows them only by name.
"""
