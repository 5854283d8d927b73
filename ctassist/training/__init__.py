"""The training loop, and each job's recipes."""
