"""What is computed round each network, in PyTorch. Training and the pipelines share it."""
