"""Searching a chest for nodules. What it finds are candidates, which a person must accept."""

from ctassist.nodule.detection.candidate import Candidate, Caution, Detection
from ctassist.nodule.detection.model import finder_name
from ctassist.nodule.detection.search import DEFAULT_THRESHOLD, search_chest

__all__ = ["DEFAULT_THRESHOLD", "Candidate", "Caution", "Detection", "finder_name", "search_chest"]
