"""The table of what each kind of training needs from a site's scans."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ctassist.datasets.site import convert
from ctassist.datasets.site.naming import NODULE
from ctassist.datasets.site.subject import Outline, Subject
from ctassist.errors import InputError
from ctassist.optic.structures import BY_NAME, LEFT, PATHWAY, RIGHT
from ctassist.scan import Scan

Converter = Callable[[Scan, list[Outline]], list[convert.Sample]]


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
    """Of several structure sets with nerves, takes the approved or else the newest. A tie is left for the user."""
    with_nerves = {contour.file for contour in subject.contours if contour.structure in (LEFT.name, RIGHT.name)}
    ranks = {file: (file in with_nerves, *rank) for file, rank in subject.structure_sets.items()}
    files = {contour.file for contour in subject.contours} & ranks.keys()
    best = max((ranks[file] for file in files), default=None)
    subject.superseded_files += sorted(file for file in files if ranks[file] != best)
    subject.contours = [contour for contour in subject.contours if contour.file not in subject.superseded_files]

    counts = Counter(contour.structure for contour in subject.contours)
    if not counts[LEFT.name] or not counts[RIGHT.name]:
        raise InputError("only_unreviewed" if subject.unreviewed_files else "lacks_nerves")
    for name, count in counts.items():
        if count > 1 and BY_NAME[name] in PATHWAY:
            raise InputError("drawn_twice", name=name)
    # Eyes and lenses are optional, so two of one cost only that organ.
    subject.other_names += [contour.name for contour in subject.contours if counts[contour.structure] > 1]
    subject.contours = [contour for contour in subject.contours if counts[contour.structure] == 1]


_NODULES = Needs(convert.nodule_samples, (NODULE,), {"1": NODULE}, _choose_nodules, convert.chest_samples)
NEEDS = {
    ("nodule", False): _NODULES,
    ("nodule-finder", False): _NODULES,
    ("optic", False): Needs(
        convert.head_samples, tuple(BY_NAME), {str(each.label): each.name for each in PATHWAY}, _choose_head
    ),
    ("upscale", False): Needs(convert.slice_samples),
    ("upscale", True): Needs(convert.thin_block_samples, folder="thin-data"),
}
"""By job, and by whether it works between slices."""
