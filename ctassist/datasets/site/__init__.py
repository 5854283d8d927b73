"""Importing a site's own scans and contours for training."""
