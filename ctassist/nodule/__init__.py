"""The nodule job: from a click to a measured mask."""
