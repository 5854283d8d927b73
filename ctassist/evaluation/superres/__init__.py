"""Scoring the upscaling networks."""
