"""Measuring the search for nodules."""
