"""Importing a site's own scans and contours for training."""

from ctassist.datasets.site.naming import structure_of, target_of
from ctassist.datasets.site.prepare import SiteData, is_prepared

__all__ = ["SiteData", "is_prepared", "structure_of", "target_of"]
