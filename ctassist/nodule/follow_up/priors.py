"""Which series are a CT's priors, and which of them to compare with. These rules read only headers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np

from ctassist.io.dicom.study_info import StudyInfo
from ctassist.scan.upscaling_mark import Upscaling

MIN_IMAGES = 16
"""Scouts, bolus tracking and dose reports have fewer."""
MIN_CHEST_MM = 150.0
AXIAL_COSINE = 0.8
NOT_SLICES = re.compile(
    r"LOCALIZER|SCREEN[ _]?(SAVE|SHOT|CAP)|\b(MIP|MINIP|MIN_IP|MAXIMUM|MINIMUM|VRT?|SCOUT|TOPOGRAM|SURVIEW)\b"
)
SPECIAL_POSE = re.compile(r"\b(EXP|EXPIR\w*|PRONE)\b")
CHEST = re.compile(
    r"CHEST|THORA(X|CO|CIQUE|L)|TORA(X|CE)|LUNG|PULMO|POUMON|POLMON|\b(LDCT|HRCT|CTPA|THX|CH|TH)\b"
    r"|\b([CT] ?A ?P|N ?C ?A ?P|TORSO|TRUNK)\b|WHOLE ?BODY|(BASE|SKULL|VERTEX|EYES?) (TO )?(MID ?)?THIGH"
)
ELSEWHERE = re.compile(
    r"\b(HEAD|BRAIN|SKULL|SINUS|ORBIT|FACE|NECK|ABD|PELV|LIVER|KIDNEY|RENAL|COLON|HEART|CARDIA|CORONARY|[CTL]?SPINE"
    r"|SHOULDER|KNEE|HIP|EXTREMITY|KOPF|SCHA?EDEL|SCHADEL|HALS|CRAN)"
)
REGION_KEYWORDS = ("BodyPartExamined", "ProtocolName", "StudyDescription")


class Results(IntEnum):
    """What there is of a series' results, from the least."""

    NONE = 0
    DRAFT = 1
    SIGNED = 2


@dataclass(frozen=True)
class ListedSeries:
    key: str
    """Tells it from the others in one list."""
    study_uid: str = ""
    info: StudyInfo = field(default_factory=StudyInfo, repr=False)
    images: int = 0
    thickness_mm: float = 0.0
    """0 if it is unknown."""
    is_ct: bool = True
    """It is no other modality, scout, projection or upscaling, as far as its header says."""
    is_chest: bool | None = None
    """None where the header's words leave it open."""
    is_axial: bool = True
    has_contrast: bool = False
    has_special_pose: bool = False
    """It was taken in expiration, or prone."""
    results: Results = Results.NONE
    is_loaded: bool = False

    @classmethod
    def read(cls, key: str, text: Callable[[str], str], images: int) -> Self:
        """Reads it through `text`, which looks up a DICOM keyword in one of its images."""
        description = _words(text("SeriesDescription"))
        is_picture = NOT_SLICES.search(f"{text('ImageType').upper()} {description}")
        is_upscaled = Upscaling.parse(text("DerivationDescription"))
        thickness_mm, cosines = _numbers(text("SliceThickness")), _numbers(text("ImageOrientationPatient"))
        return cls(
            key=key,
            study_uid=text("StudyInstanceUID"),
            info=StudyInfo.read(text),
            images=images,
            thickness_mm=thickness_mm[0] if thickness_mm and thickness_mm[0] > 0 else 0.0,
            is_ct=text("Modality") in ("CT", "") and not is_picture and not is_upscaled,
            is_chest=_names_chest([description, *(_words(text(keyword)) for keyword in REGION_KEYWORDS)]),
            is_axial=len(cosines) != 6 or bool(abs(np.cross(cosines[:3], cosines[3:])[2]) > AXIAL_COSINE),
            has_contrast=bool(text("ContrastBolusAgent")),
            has_special_pose=bool(SPECIAL_POSE.search(description)) or text("PatientPosition").endswith("FP"),
        )


def may_be_prior(series: ListedSeries, current: ListedSeries) -> bool:
    """Tells whether the headers show a CT of the same patient, from an earlier day, that may be of the chest."""
    return _is_earlier_ct(series, current) and series.info.patient.is_same(current.info.patient)


def shares_only_id(series: ListedSeries, current: ListedSeries) -> bool:
    """Tells whether it would be a prior, but for its name, birth date, sex or issuer."""
    theirs, ours = series.info.patient, current.info.patient
    return _is_earlier_ct(series, current) and bool(ours.id) and theirs.id == ours.id and theirs.contradicts(ours)


def is_unidentified(series: ListedSeries, current: ListedSeries) -> bool:
    """Tells whether only a missing ID or date keeps the headers from saying if it is a prior."""
    theirs, ours = series.info, current.info
    dates = theirs.study_date, ours.study_date
    if not series.is_ct or series.is_chest is False or theirs.patient.contradicts(ours.patient):
        return False
    return not all(dates) or (dates[0] < dates[1] and not (theirs.patient.id and ours.patient.id))


def by_study(found: Iterable[ListedSeries], current: ListedSeries) -> list[list[ListedSeries]]:
    """Groups the series that may be priors by study, the latest first. Each study's best comes first.

    Of two studies on one day, the one with the better series leads.
    """
    priors = sorted((each for each in found if may_be_prior(each, current)), key=lambda each: _rank(each, current))
    studies: dict[tuple[str, str], list[ListedSeries]] = {}
    for series in sorted(priors, key=lambda each: each.info.study_date, reverse=True):
        studies.setdefault((series.info.study_date, series.study_uid), []).append(series)
    return list(studies.values())


def _is_earlier_ct(series: ListedSeries, current: ListedSeries) -> bool:
    is_earlier = "" < series.info.study_date < current.info.study_date
    return is_earlier and series.is_ct and series.images >= MIN_IMAGES and series.is_chest is not False


def _rank(series: ListedSeries, current: ListedSeries) -> tuple[object, ...]:
    """Results come first, and then the likeness to today's scan: another technique measures another size."""
    thickness_mm, ours_mm = series.thickness_mm, current.thickness_mm or 1.0
    return (
        -series.results,
        not series.is_axial,
        0 < series.images * thickness_mm < MIN_CHEST_MM,
        series.has_special_pose != current.has_special_pose,
        round(abs(math.log2(thickness_mm / ours_mm))) if thickness_mm else math.inf,
        series.info.kernel != current.info.kernel,
        series.has_contrast != current.has_contrast,
        not series.is_loaded,
        abs(thickness_mm - ours_mm),
        -series.images,
        series.key,
    )


def _names_chest(texts: list[str]) -> bool | None:
    """Sites name a scan of the chest and abdomen for either, and a lung window of the abdomen for the lungs."""
    chest = any(CHEST.search(text) for text in texts)
    elsewhere = any(ELSEWHERE.search(text) for text in texts)
    return None if chest == elsewhere else chest


def _words(text: str) -> str:
    """Gives capitals without accents, with spaces for whatever parts the words."""
    return re.sub(r"[^A-Z]+", " ", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().upper())


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split("\\")]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
