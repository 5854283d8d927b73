"""Searching a chest for nodules. What it finds are candidates, which a person must accept."""

from ctassist.nodule.detection.candidate import Candidate, Detection, SearchCaution
from ctassist.nodule.detection.model import finder_name
from ctassist.nodule.detection.search import DEFAULT_THRESHOLD, search_chest
