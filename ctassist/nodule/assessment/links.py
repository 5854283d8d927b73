"""Links, with what they keep of the prior scan."""

import numpy as np

from ctassist.io.html import data_address
from ctassist.io.picture import plane_tile
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import Finding
from ctassist.nodule.assessment.follow_up import Match
from ctassist.nodule.assessment.matching import Pairing
from ctassist.nodule.export.picture import tile, width_for
from ctassist.nodule.export.style import LUNG_WINDOW_HU
from ctassist.scan.grid import Point
from ctassist.scan.scan import Scan


def proposed(pairing: Pairing, prior: Assessment, prior_scan: Scan) -> Match:
    current, place = pairing.current, pairing.place
    if pairing.prior:
        return link_to(pairing.status, current, prior, pairing.prior, place.point_mm, place.unsure)
    assert current
    picture = ""
    if place.inside:
        width_mm = width_for(current.nodule)
        picture = data_address(plane_tile(prior_scan, "axial", np.array(place.point_mm), width_mm, LUNG_WINDOW_HU, []))
    return Match(pairing.status, current.key, None, place.point_mm, unsure=place.unsure, picture=picture)


def link_to(
    status: str,
    current: Finding | None,
    prior: Assessment,
    old: Finding,
    place_mm: Point | None = None,
    unsure: bool = False,
) -> Match:
    """The picture is at the scale of the current nodule's, so that growth shows."""
    picture = data_address(tile(old.nodule, "axial", width_mm=width_for((current or old).nodule)))
    return Match(
        status, current.key if current else None, old.key, place_mm, prior.figures(old), unsure, picture=picture
    )
