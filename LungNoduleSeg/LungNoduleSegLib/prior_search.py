"""Finding a CT's priors among the loaded volumes and in Slicer's DICOM database."""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import slicer

from ctassist.errors import InputError
from ctassist.nodule.follow_up import priors as rules
from ctassist.nodule.follow_up.prior_files import CHEST, describe_series, shows_chest
from ctassist.nodule.follow_up.priors import ListedSeries, Results
from CTAssistLib import database
from CTAssistLib.sources import dicom_value, upscaling_of
from CTAssistLib.views import overlay_ids
from LungNoduleSegLib import archive
from LungNoduleSegLib.worksheet import Volume, find_segmentation, worksheet_of

IN_DATABASE = {"reviewed": Results.SIGNED, "draft": Results.DRAFT, "": Results.NONE}

not_chests: set[str] = set()
"""The series whose images have belied their header."""


@dataclass(frozen=True)
class OfferedPrior:
    series: ListedSeries
    """Its key is the Series Instance UID, or the node's ID where that would not tell it from another volume."""
    volume: Volume | None = None
    """None until it is loaded."""

    @property
    def date(self) -> str:
        return self.series.info.study_date


@dataclass(frozen=True)
class Priors:
    found: tuple[OfferedPrior, ...] = ()
    """The patient's earlier chest CTs, the latest first: each study's best series, and any other that is loaded."""
    unidentified: tuple[OfferedPrior, ...] = ()
    """Loaded CTs that lack the ID or the date to tell by."""
    others: tuple[OfferedPrior, ...] = ()
    """All other loaded volumes but the CT itself."""
    has_id_twin: bool = False
    """An earlier CT has this patient's ID, and is left out since something else in its header differs."""


def search_state(volume: Volume) -> object:
    """Changes whenever `search` may come out otherwise."""
    loaded = [
        (each, each.GetName(), each.GetAttribute("DICOM.instanceUIDs"), _own_results(each)) for each in _loaded(volume)
    ]
    return volume, volume.GetAttribute("DICOM.instanceUIDs"), loaded, database.database_state(), len(not_chests)


def search(volume: Volume) -> Generator[None, None, Priors]:
    """Yields between its steps, so that a large database need not hold up the panel."""
    current, known = _described(volume, ""), _loaded_priors(volume)
    loaded = list(known.values())
    studies = (yield from database.studies_under_id(current.info.patient.id)) if current.info.patient.id else []
    for study in studies:
        for uid in database.series_of_study(study, "CT") if study != current.study_uid else ():
            if uid not in known:
                with contextlib.suppress(InputError):
                    known[uid] = OfferedPrior(_stored(uid, _files(uid)))
                yield
    series = []
    for key, prior in known.items():
        if key not in not_chests and rules.may_be_prior(prior.series, current):
            series.append(replace(prior.series, results=prior.series.results or _stored_results(prior)))
            yield
    found: list[OfferedPrior] = []
    for ranked in rules.by_study(series, current):
        offered: list[OfferedPrior] = []
        for each in ranked:
            prior = replace(known[each.key], series=each)
            if (each.is_loaded or not offered) and _is_chest(prior):
                offered.append(prior)
            yield
        found += offered
    rest = [each for each in loaded if not any(each.volume is prior.volume for prior in found)]
    unidentified = [each for each in rest if rules.is_unidentified(each.series, current)]
    others = [each for each in rest if each not in unidentified]
    has_id_twin = any(rules.shares_only_id(each.series, current) for each in known.values())
    return Priors(tuple(found), tuple(unidentified), tuple(others), has_id_twin)


def has_own_results(volume: Volume) -> bool:
    """Tells whether the scene holds a reader's work on a CT, which the database's must not replace."""
    return _own_results(volume) is not Results.NONE


def _loaded(volume: Volume) -> list[Volume]:
    hidden = [volume.GetID(), *overlay_ids()]
    return [
        each
        for each in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if each.GetClassName() == "vtkMRMLScalarVolumeNode" and each.GetID() not in hidden and each.GetImageData()
    ]


def _loaded_priors(volume: Volume) -> dict[str, OfferedPrior]:
    """A copy keeps its source's UIDs. Of several, the one with results stands for the series, or else the first."""
    known: dict[str, OfferedPrior] = {}
    for each in sorted(_loaded(volume), key=_own_results, reverse=True):
        uid = dicom_value(each, "SeriesInstanceUID")
        key = uid if uid and uid not in known else each.GetID()
        known[key] = OfferedPrior(_described(each, key), each)
    return known


def _described(volume: Volume, key: str) -> ListedSeries:
    image = volume.GetImageData()
    series = ListedSeries.read(key, partial(dicom_value, volume), image.GetDimensions()[2] if image else 0)
    is_ct = series.is_ct and not upscaling_of(volume)
    return replace(series, is_ct=is_ct, results=_own_results(volume), is_loaded=True)


def _own_results(volume: Volume) -> Results:
    if find_segmentation(volume) is None:
        return Results.NONE
    with contextlib.suppress(InputError):
        worksheet = worksheet_of(volume)
        if worksheet.exam().signature:
            return Results.SIGNED
        search = worksheet.search()
        if not (worksheet.records() or (search and search.has_decisions)):
            return Results.NONE
    return Results.DRAFT


def _stored_results(prior: OfferedPrior) -> Results:
    return IN_DATABASE[archive.results_state(prior.series.key)]


def _files(uid: str) -> tuple[Path, ...]:
    return tuple(sorted(database.files_of_series(uid)))


@lru_cache(maxsize=256)
def _stored(uid: str, files: tuple[Path, ...]) -> ListedSeries:
    # The database also lists what a server has and it has not fetched.
    return describe_series(uid, files) if files else ListedSeries(uid, is_ct=False)


def _is_chest(prior: OfferedPrior) -> bool:
    """Looks at the images where the header's words leave it open."""
    if prior.series.is_chest:
        return True
    try:
        if prior.volume:
            return worksheet_of(prior.volume).coverage() in CHEST
        return _shows_chest(_files(prior.series.key))
    except InputError:
        return False


_shows_chest = lru_cache(maxsize=64)(shows_chest)
