"""Scoring the nodule network."""
