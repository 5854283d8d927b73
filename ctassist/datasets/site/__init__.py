"""Importing a site's own scans and contours for training."""

from ctassist.batch.cohort.structure_names import structure_of
from ctassist.datasets.site.prepare import SiteData, is_prepared
