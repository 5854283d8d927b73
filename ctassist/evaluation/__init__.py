"""Scoring weights on held-out patients."""
