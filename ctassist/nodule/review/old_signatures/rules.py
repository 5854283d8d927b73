"""The guidelines as 0.3.0 applied them, faults included. They tell what its signatures covered, and never change.

Nothing is proposed with them. They share no code with `nodule.guidelines`, which is free to improve.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal

SOLID, PART_SOLID, GROUND_GLASS = "solid", "part-solid", "ground-glass"
CATEGORIES = ("1", "2", "3", "4A", "4B", "4X", "0")
STEPS = {
    "none": "No routine follow-up",
    "discharge": "Discharge, unless there is a history of cancer",
    "consider_discharge": "Consider discharge",
    "2_years": "CT 2 years after the baseline",
    "optional_12": "Optional CT at 12 months",
    "1_year": "CT 1 year after the baseline",
    "1_2_4_years": "CT 1, 2 and 4 years after the baseline",
    "yearly_5": "Yearly CT for 5 years",
    "yearly_or_biopsy": "Yearly CT, or biopsy",
    "6_12_consider": "CT at 6 to 12 months, then consider CT at 18 to 24 months",
    "6_12_then": "CT at 6 to 12 months, then at 18 to 24 months",
    "6_12_to_5_years": "CT at 6 to 12 months, then every 2 years until 5 years",
    "3_6_2_4_years": "CT at 3 to 6 months; if stable, consider CT at 2 and 4 years",
    "3_6_consider": "CT at 3 to 6 months, then consider CT at 18 to 24 months",
    "3_6_then": "CT at 3 to 6 months, then at 18 to 24 months",
    "3_6_most_suspicious": "CT at 3 to 6 months, then by the most suspicious nodule",
    "3_6_by_solid_part": "CT at 3 to 6 months; if unchanged with a solid part under 6 mm, yearly CT for 5 years",
    "3_months": "CT at 3 months",
    "3_months_1_year": "CT at 3 months and 1 year",
    "surveillance": "Surveillance, biopsy or resection",
    "3_months_or_pet": "Consider CT at 3 months, PET/CT or tissue sampling",
    "herder": "PET/CT, then the Herder model",
    "pet_or_biopsy": "PET/CT, biopsy or excision",
    "work_up": "Further work-up",
    "resection": "Favour resection",
}
"""From the least urgent."""
FLEISCHNER_SOLID = {
    (False, "low"): ("none", "6_12_consider", "3_months_or_pet"),
    (False, "high"): ("optional_12", "6_12_then", "3_months_or_pet"),
    (True, "low"): ("none", "3_6_consider", "3_6_consider"),
    (True, "high"): ("optional_12", "3_6_then", "3_6_then"),
}
"""By whether there are several, and by the risk."""

Outcomes = tuple[str, ...]
"""One, or several that were left to the reader, or none."""


@dataclass(frozen=True)
class Growth:
    days: float
    diameter_mm: float
    volume_ratio: float
    solid_mm: float
    solid_is_new: bool

    @property
    def doubling_days(self) -> int | None:
        return round(self.days / math.log2(self.volume_ratio)) if round(self.volume_ratio, 6) >= 1.25 else None


@dataclass(frozen=True)
class OldLesion:
    type: str
    axes_mm: tuple[float, float]
    solid_axes_mm: tuple[float, float]
    volume_mm3: float | None
    is_new: bool
    growth: Growth | None
    calcified_or_fat: bool
    marked_juxtapleural: bool
    spiculated: bool
    form: str | None
    prior_category: str | None

    @property
    def juxtapleural(self) -> bool:
        return self.marked_juxtapleural and self.type == SOLID and _mean(self.axes_mm) < 10 and not self.spiculated


def in_order(*outcomes: str) -> Outcomes:
    return tuple(sorted(set(outcomes), key=[*CATEGORIES, *STEPS].index))


def highest(*outcomes: str) -> str:
    return in_order(*outcomes)[-1]


def lung_rads(lesion: OldLesion) -> Outcomes:
    if lesion.calcified_or_fat:
        return ("1",)
    if lesion.form:
        outcomes = _by_form(lesion)
    elif lesion.growth:
        outcomes = _followed_up(lesion, lesion.growth)
    else:
        outcomes = _new(lesion) if lesion.is_new else (_baseline(lesion),)
    return _at_least_prior(lesion, outcomes) if lesion.growth and _was_very_suspicious(lesion) else outcomes


def fleischner(lesion: OldLesion, is_multiple: bool, risk: str | None) -> tuple[Outcomes, bool]:
    """Also tells whether the intervals counted from the first scan."""
    growth = lesion.growth
    has_grown = growth and (growth.solid_is_new or _rounded(max(growth.diameter_mm, growth.solid_mm), 1) >= 2)
    if lesion.calcified_or_fat or (lesion.juxtapleural and not has_grown):
        return ("none",), False
    if has_grown:
        return ("pet_or_biopsy",) if lesion.type == PART_SOLID else (), False
    band = bisect_right((6, 9) if lesion.type == SOLID else (6,), _rounded(sum(lesion.axes_mm) / 2))
    if growth and growth.days >= 75 and lesion.type == PART_SOLID and band:
        return ("pet_or_biopsy" if _rounded(max(lesion.solid_axes_mm)) >= 6 else "yearly_5",), False
    rows: list[tuple[str, ...]] = [("none", "3_6_by_solid_part" if lesion.type == PART_SOLID else "6_12_to_5_years")]
    if lesion.type == SOLID:
        rows = [FLEISCHNER_SOLID[is_multiple, each] for each in ([risk] if risk else ("low", "high"))]
    elif is_multiple:
        rows = [("3_6_2_4_years", "3_6_most_suspicious")]
    outcomes = in_order(*(row[band] for row in rows))
    return outcomes, growth is not None and outcomes != ("none",)


def bts(lesion: OldLesion, brock: float | None) -> Outcomes:
    growth = lesion.growth
    if lesion.calcified_or_fat:
        return ("discharge",)
    if lesion.type != SOLID or (growth and _has_grown(growth.solid_mm - max(growth.diameter_mm, 0))):
        return _bts_subsolid(lesion, brock)
    first = _bts_baseline(lesion, brock)
    if growth is None:
        return first
    days, is_a_year, has_volume = growth.doubling_days, growth.days >= 330, lesion.volume_mm3 is not None
    if days is not None:
        if days <= 400:
            return ("work_up",)
        if not is_a_year:
            return ("1_year",)
        return ("consider_discharge" if days > 600 and has_volume else "yearly_or_biopsy",)
    if _has_grown(growth.diameter_mm):
        return ()
    if first == ("discharge",) or growth.days < 75:
        return first
    if has_volume:
        return ("discharge" if is_a_year else "1_year",)
    return () if growth.days >= 700 else ("2_years" if is_a_year else "1_year",)


def _bts_baseline(lesion: OldLesion, brock: float | None) -> Outcomes:
    if lesion.juxtapleural:
        return ("discharge",)
    band = bisect_right((5, 6, 8), _rounded(lesion.axes_mm[0], 1))
    if band < 3 and lesion.volume_mm3 is not None:
        band = (0, 2, 3)[bisect_right((80, 300), _rounded(lesion.volume_mm3))]
    if band < 3:
        return (("discharge", "1_year", "3_months_1_year")[band],)
    return _by_brock(brock, "3_months_1_year", "herder")


def _bts_subsolid(lesion: OldLesion, brock: float | None) -> Outcomes:
    is_small, growth = _rounded(lesion.axes_mm[0], 1) < 5, lesion.growth
    if growth:
        by_volume, by_diameter = growth.doubling_days is not None, _has_grown(growth.diameter_mm)
        if growth.solid_is_new or _has_grown(growth.solid_mm) or (by_volume and by_diameter):
            return ("resection",)
        if by_volume or by_diameter:
            return ()
        if not is_small and growth.days >= 75:
            return _by_brock(brock, "1_2_4_years", "surveillance")
    return ("discharge" if is_small else "3_months",)


def _by_brock(brock: float | None, below: str, above: str) -> Outcomes:
    if brock is None:
        return below, above
    return (above if round(brock, 3) >= 0.1 else below,)


def _baseline(lesion: OldLesion) -> str:
    size_mm = _mean(lesion.axes_mm)
    if lesion.juxtapleural:
        return "2"
    if lesion.type == SOLID:
        return ("2", "3", "4A", "4B")[bisect_right((6, 8, 15), size_mm)]
    if lesion.type == GROUND_GLASS:
        return "2" if size_mm < 30 else "3"
    return "2" if size_mm < 6 else ("3", "4A", "4B")[bisect_right((6, 8), _mean(lesion.solid_axes_mm))]


def _new(lesion: OldLesion) -> Outcomes:
    if lesion.juxtapleural or lesion.type == GROUND_GLASS:
        return (_baseline(lesion),)
    if lesion.type == SOLID:
        return (("2", "3", "4A", "4B")[bisect_right((4, 6, 8), _mean(lesion.axes_mm))],)
    by_solid_part = _by_new_solid_part(lesion)
    if _mean(lesion.axes_mm) < 6:
        return ("3",) if by_solid_part == "4A" else ("3", "4B")
    return in_order(by_solid_part, _baseline(lesion))


def _by_new_solid_part(lesion: OldLesion) -> str:
    return "4A" if _mean(lesion.solid_axes_mm) < 4 else "4B"


def _followed_up(lesion: OldLesion, growth: Growth) -> Outcomes:
    certain = _growing(lesion, growth, max(growth.days / 366, 1)) or _not_growing(lesion, growth)
    possible = _growing(lesion, growth, 1)
    if not possible or highest(*possible, *certain) in certain:
        return certain
    return in_order(*possible, *certain, *(() if lesion.type == GROUND_GLASS else ("4B",)))


def _growing(lesion: OldLesion, growth: Growth, years: float) -> Outcomes:
    has_grown = _has_grown(growth.diameter_mm / years)
    solid_has_grown = growth.solid_is_new or _has_grown(growth.solid_mm / years)
    if lesion.type == SOLID and (has_grown or solid_has_grown):
        return _at_least_prior(lesion, ("4A" if _mean(lesion.axes_mm) < 8 else "4B",))
    if lesion.type == PART_SOLID and solid_has_grown:
        return _at_least_prior(lesion, (_by_new_solid_part(lesion),))
    if not has_grown:
        return ()
    if lesion.type == PART_SOLID:
        return _at_least_prior(lesion, (_baseline(lesion),))
    return in_order(_baseline(lesion), "2")


def _not_growing(lesion: OldLesion, growth: Growth) -> Outcomes:
    long_mm, short_mm = (mm - growth.diameter_mm for mm in lesion.axes_mm)
    solid_long_mm, solid_short_mm = (max(mm - growth.solid_mm, 0) for mm in lesion.solid_axes_mm)
    now = _baseline(lesion)
    then = _baseline(replace(lesion, axes_mm=(long_mm, short_mm), solid_axes_mm=(solid_long_mm, solid_short_mm)))
    if highest(now, then) != then:
        return in_order(now, "2") if lesion.type == GROUND_GLASS else _at_least_prior(lesion, (now,))
    if (lesion.juxtapleural or lesion.type == GROUND_GLASS) and not _was_very_suspicious(lesion):
        return ("2",)
    return _stepped(lesion, growth, then)


def _stepped(lesion: OldLesion, growth: Growth, inferred: str) -> Outcomes:
    prior = lesion.prior_category or inferred
    if prior == "3" and growth.days >= 150:
        return ("2",)
    if prior == "4A" and growth.days >= 75:
        return ("3",)
    return (highest(prior, "2"),)


def _by_form(lesion: OldLesion) -> Outcomes:
    growth = lesion.growth
    has_grown = growth is not None and _has_grown(growth.diameter_mm)
    if lesion.form == "subsegmental-airway" and has_grown:
        return ()
    if lesion.form in ("subsegmental-airway", "airway-secretions"):
        return ("2",)
    if lesion.form == "central-airway":
        if lesion.is_new:
            return "4A", "4B"
        return ("4B" if growth and (has_grown or growth.days >= 75) else "4A",)
    if has_grown:
        return ("3", "4B") if lesion.form == "thick-walled-cyst" else ("4B",)
    return _stepped(lesion, growth, "4A") if growth else ("4A",)


def _at_least_prior(lesion: OldLesion, outcomes: Outcomes) -> Outcomes:
    prior = lesion.prior_category
    return outcomes if prior is None or highest(prior, *outcomes) in outcomes else (prior,)


def _was_very_suspicious(lesion: OldLesion) -> bool:
    return lesion.prior_category in ("4B", "4X")


def _has_grown(change_mm: float) -> bool:
    return _rounded(change_mm, 1) > 1.5


def _mean(axes_mm: tuple[float, float]) -> Decimal:
    return _rounded(float(_rounded(axes_mm[0], 1) + _rounded(axes_mm[1], 1)) / 2, 1)


def _rounded(value: float, places: int = 0) -> Decimal:
    return Decimal(f"{value:.6f}").quantize(Decimal(10) ** -places, ROUND_HALF_UP)
