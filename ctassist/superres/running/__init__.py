"""Running a network on slices, and all that is done to them with numpy. Nothing here imports PyTorch."""
