"""Proposing each nodule's counterpart, from where the registration puts it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ctassist.nodule.assessment.finding import Finding
from ctassist.nodule.assessment.registration import MappedPoint
from ctassist.nodule.measurement.measure import Measurements

TOLERANCE_MM = 6.0


@dataclass(frozen=True)
class Pairing:
    current: Finding | None
    prior: Finding | None
    place: MappedPoint
    """Of `current` in the prior scan; without one, of `prior` in the current scan."""

    @property
    def status(self) -> str:
        if self.current and self.prior:
            return "matched"
        if self.current:
            return "new" if self.place.inside else "outside-prior"
        return "resolved" if self.place.inside else "outside-current"


def pair_up(
    current: Sequence[Finding],
    prior: Sequence[Finding],
    in_prior: Sequence[MappedPoint],
    in_current: Sequence[MappedPoint],
) -> list[Pairing]:
    costs = np.array([[_cost(place, old.nodule) for old in prior] for place in in_prior]).reshape(
        len(current), len(prior)
    )
    pairs = {i: j for i, j in zip(*linear_sum_assignment(np.minimum(costs, 1)), strict=True) if costs[i, j] < 1}
    return [
        *(Pairing(entry, prior[pairs[i]] if i in pairs else None, in_prior[i]) for i, entry in enumerate(current)),
        *(Pairing(None, entry, in_current[j]) for j, entry in enumerate(prior) if j not in pairs.values()),
    ]


def is_at(place: MappedPoint, nodule: Measurements) -> bool:
    return _cost(place, nodule) < 1


def _cost(place: MappedPoint, nodule: Measurements) -> float:
    apart_mm = np.linalg.norm(np.subtract(place.point_mm, nodule.centre_mm))
    return float(apart_mm / (TOLERANCE_MM + nodule.long_axis_mm / 2))
