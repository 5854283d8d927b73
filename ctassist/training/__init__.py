"""Data sets, recipes, the training loop and evaluation."""
