"""A CT with its geometry, and masks on it. It reads no file."""
