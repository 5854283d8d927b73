"""Each job on one case of a batch."""
