"""A CT with its geometry, and reading one from files."""
