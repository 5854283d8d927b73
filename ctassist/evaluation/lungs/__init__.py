"""Measuring the suggested lobes."""
