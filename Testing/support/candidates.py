"""A search that proposes given places, for the tests of what is done with candidates."""

import time

import numpy as np

from ctassist.nodule.detection import Candidate, Detection
from ctassist.worker.job import in_worker
from support.scans import CENTRE, lung, offset, solid

MODEL = "given 0123456789ab"
SECOND, NOTHING = offset(18, 0, 0), offset(-14, 15, 7.5)
PLACES = ((CENTRE, 0.97, 10), (SECOND, 0.8, 7), (NOTHING, 0.6, 5))
"""Each with its score and size. `two_nodules` has a nodule at the first two."""


def two_nodules(seed=0):
    return lung(64).scan(solid(10), solid(7, 18, 0, 0), seed=seed)


def propose(monkeypatch, places=PLACES, cautions=(), pause_s=0.0):
    """Makes every search give these candidates. Returns a list that gets each search's weights."""
    searches = []

    def search_chest(scan, weights=None, threshold=0.5, progress=None):
        searches.append(weights)
        for done in range(2):
            if progress:
                progress(done, 2)
            yield from in_worker(time.sleep, pause_s)
        found = tuple(Candidate(np.array(centre), score, size) for centre, score, size in places)
        return Detection(found, MODEL, threshold, tuple(cautions))

    monkeypatch.setattr("ctassist.nodule.detection.search_chest", search_chest)
    monkeypatch.setattr(
        "ctassist.batch.jobs.nodule_case.finder_name", lambda weights: f"{MODEL} {weights and weights.name}"
    )
    return searches


def states(assessment):
    """Each candidate's state, by its number."""
    return {candidate.number: candidate.state for candidate in assessment.candidates.listed}
