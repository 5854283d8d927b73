"""The table of what each kind of training needs from a site's scans."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ctassist.batch.cohort.structure_names import NODULE
from ctassist.datasets.site import convert
from ctassist.datasets.site.subject import DrawnMask, Subject
from ctassist.errors import InputError
from ctassist.optic.structures import BY_NAME, HIPPOCAMPI, LEFT, ORBITAL, PATHWAY, RIGHT, SKULL_BASE, Structure
from ctassist.scan import Scan

Converter = Callable[[Scan, list[DrawnMask]], list[convert.Sample]]


@dataclass(frozen=True)
class Needs:
    samples: Converter
    structures: tuple[str, ...] = ()
    usual_values: Mapping[str, str] = field(default_factory=dict)
    """What the values of a label map mean if it holds no others."""
    choose: Callable[[Subject], None] = lambda subject: None
    """Leaves a subject with the contours to use, or refuses it."""
    whole_scans: Converter | None = None
    """Gives samples so large that only a few training scans give one."""
    folder: str = "data"
    """Where the converted data goes in the output folder."""


def _choose_nodules(subject: Subject) -> None:
    if not subject.contours and not subject.lidc_contours:
        raise InputError("only_unreviewed" if subject.unreviewed_files else "nothing_drawn")


def _choose_head(subject: Subject) -> None:
    counts = _in_one_set(subject, (LEFT, RIGHT))
    if not counts[LEFT.name] or not counts[RIGHT.name]:
        raise InputError("only_unreviewed" if subject.unreviewed_files else "lacks_nerves")
    _require_once(counts, PATHWAY)
    # Eyes and lenses are optional, so two of one cost only that organ.
    subject.other_names += [contour.name for contour in subject.contours if counts[contour.structure] > 1]
    subject.contours = [contour for contour in subject.contours if counts[contour.structure] == 1]


def _choose_skull_base(subject: Subject) -> None:
    counts = _in_one_set(subject, SKULL_BASE)
    if not counts:
        raise InputError("only_unreviewed" if subject.unreviewed_files else "nothing_drawn")
    _require_once(counts, SKULL_BASE)


def _in_one_set(subject: Subject, needed: tuple[Structure, ...]) -> Counter[str]:
    """Of several structure sets with a needed structure, keeps the approved or else the newest. Counts what is left.

    A tie is left for the user.
    """
    useful = {contour.file for contour in subject.contours if BY_NAME[contour.structure] in needed}
    ranks = {file: (file in useful, *rank) for file, rank in subject.structure_sets.items()}
    files = {contour.file for contour in subject.contours} & ranks.keys()
    best = max((ranks[file] for file in files), default=None)
    subject.superseded_files += sorted(file for file in files if ranks[file] != best)
    subject.contours = [contour for contour in subject.contours if contour.file not in subject.superseded_files]
    return Counter(contour.structure for contour in subject.contours)


def _require_once(counts: Counter[str], structures: tuple[Structure, ...]) -> None:
    for structure in structures:
        if counts[structure.name] > 1:
            raise InputError("drawn_twice", name=structure.name)


def _names(structures: tuple[Structure, ...]) -> tuple[str, ...]:
    return tuple(structure.name for structure in structures)


def _values(structures: tuple[Structure, ...]) -> dict[str, str]:
    return {str(structure.label): structure.name for structure in structures}


_NODULES = Needs(convert.nodule_samples, (NODULE,), {"1": NODULE}, _choose_nodules, convert.chest_samples)
NEEDS = {
    ("nodule", False): _NODULES,
    ("nodule-finder", False): _NODULES,
    ("optic", False): Needs(convert.head_samples, _names(ORBITAL), _values(PATHWAY), _choose_head),
    ("skull-base", False): Needs(
        convert.skull_base_samples,
        _names(SKULL_BASE),
        _values(SKULL_BASE),
        _choose_skull_base,
        folder="skull-base-data",
    ),
    ("upscale", False): Needs(convert.slice_samples),
    ("upscale", True): Needs(convert.thin_block_samples, folder="thin-data"),
}
"""By job, and by whether it works between slices."""
LEARNT_ELSEWHERE = {
    **dict.fromkeys(_names(ORBITAL), "`ctassist train optic` learns from it"),
    **dict.fromkeys(_names(SKULL_BASE), "`ctassist train skull-base` learns from it"),
    **dict.fromkeys(_names(HIPPOCAMPI), "a hippocampus is drawn on MR, and is not learnt from contours on a CT"),
}
"""What to tell of a contour that is an organ, but not of this job."""
