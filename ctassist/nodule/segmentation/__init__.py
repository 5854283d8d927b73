"""From a click to a nodule's mask."""
