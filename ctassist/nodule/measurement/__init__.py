"""Measuring a nodule's mask."""
