"""A generated patient over several rounds. All scans share one frame, so no registration or network is needed."""

from datetime import date, timedelta
from functools import cache

import numpy as np
from scipy import ndimage

from ctassist import nodule
from ctassist.errors import NoNoduleError
from ctassist.nodule.follow_up import registration
from ctassist.nodule.review.comparing import confirm_all
from ctassist.nodule.segmentation.history import History
from ctassist.scan import Mask
from ctassist.scan.phantom import LUNG_HU, Phantom, ball, centred_grid
from ctassist.worker.job import run_job

PLACES = {"A": (-13.2, 0.1, 0.2), "B": (13.1, 9.2, 0.3), "C": (8.3, -14.1, 0.1)}
PHANTOM = Phantom(centred_grid((0, 0, 0), (72, 72, 72), (1, 0.8, 0.8)))
FIRST_DAY = date(2024, 1, 1)


def chest(*layers, seed=0):
    """One whole lung, as a ball, with these shapes in it."""
    return PHANTOM.scan((ball((0, 0, 0), 500), 30), (ball((0, 0, 0), 62), LUNG_HU), *layers, seed=seed, noise_hu=10)


@cache
def scan_with(seed=0, **diameters_mm):
    """Has a solid nodule at each named place."""
    return chest(*((ball(PLACES[place], mm), 30) for place, mm in diameters_mm.items()), seed=seed)


@cache
def mask_at(place, diameter_mm):
    return Mask.of(PHANTOM.mask(ball(PLACES[place], diameter_mm)))


def study_date(day):
    return (FIRST_DAY + timedelta(day)).strftime("%Y%m%d")


class Threshold(nodule.Outliner):
    """Outlines what is denser than lung."""

    def segment(self, ct, request, force=False, neighbours=dict):
        yield from ()
        voxel = tuple(np.rint(ct.index_at(np.array(request.click_mm))).astype(int))
        pieces = ndimage.label(ct.whole_scan().hu > -410)[0]
        mask = Mask.of(pieces == pieces[voxel]) if pieces[voxel] else Mask.empty()
        if not mask.count or any(mask.shared_with(other) for other in neighbours().values()):
            raise NoNoduleError("no_nodule")
        return mask, History(tuple(request.click_mm))


def skip_networks(monkeypatch):
    def register(current, prior, current_mm, prior_mm):
        same = [[registration.MappedPoint(mm, True, False) for mm in points] for points in (current_mm, prior_mm)]
        return registration.Registration(*same, None)

    monkeypatch.setattr("ctassist.nodule.review.comparing.register", register)
    monkeypatch.setattr(nodule.Outliner, "segment", Threshold.segment)


def click(worksheet, place, **annotations):
    key = run_job(nodule.add_nodule(worksheet, Threshold(), nodule.Request(PLACES[place])))
    nodule.describe(worksheet, key, **annotations)
    return key


def exam(scan, places="A", prior=None, days=None, setting="screening", sign=True, **annotations):
    """Lists solid nodules, compares with the prior's worksheet, confirms and signs."""
    worksheet = nodule.ScanWorksheet(scan)
    for place in places:
        click(worksheet, place, **{"type": "solid", **annotations})
    nodule.set_setting(worksheet, setting)
    if prior:
        compare(worksheet, prior, days)
        confirm_all(worksheet)
    if sign:
        nodule.sign(worksheet, "Ann")
    return worksheet


def compare(worksheet, prior, days, **options):
    run_job(nodule.compare(worksheet, prior, Threshold(), days, **options))
    return worksheet.assessment()


def category(worksheet):
    return worksheet.assessment().conclusions.category
