"""Finds the scans in a folder tree from their headers, and gives a reason for each series that it passes over."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.dicom.acquisitions import Stack
from ctassist.io.dicom.image import DicomImage, heights_mm, images_in
from ctassist.io.dicom.read import open_series
from ctassist.io.dicom.series import MAX_PAGES, are_parallel, find_stacks, is_pictures, without_ct
from ctassist.io.images.files import (
    ARCHIVES,
    IMAGE_SUFFIXES,
    OTHER_VOLUMES,
    PICTURES,
    SEGMENTATION,
    has_suffix,
    is_image_file,
)
from ctassist.io.walking import walk
from ctassist.io.zips import is_zip, is_zipped
from ctassist.scan import Slices

COMPANIONS = {"SEG", "RTDOSE", "RTIMAGE", "OT", "SC", "DOC", "PR", "KO", "SR"}
"""Modalities that come with a CT, and that nobody takes for a scan."""


@dataclass(frozen=True)
class ScanSource:
    """A scan that has not been read yet, or with `refusal` something that cannot be used as one."""

    path: Path
    """An image file, or the folder of a DICOM scan."""
    files: tuple[Path, ...] = ()
    """For DICOM."""
    series: str | None = None
    """What chooses it among `files`, if they hold several scans."""
    label: str = ""
    """What tells it from other scans in its folder."""
    series_uid: str = ""
    frame_uid: str = ""
    patient_id: str = field(default="", repr=False)
    patient_name: str = field(default="", repr=False)
    refusal: InputError | None = None
    incidental: bool = False
    """It came with a CT that was found, as scouts and dose pages do, so nobody will miss it."""

    def open(self) -> Slices | Path:
        """Returns what `read_scan` takes, or raises the refusal."""
        if self.refusal:
            raise self.refusal
        return open_series(self.files[0].parent, self.series, self.files) if self.files else self.path


def stem(path: Path) -> str:
    """Returns a file's name without the suffix of an image format or a zip archive."""
    for suffix in (*IMAGE_SUFFIXES, ".zip"):
        if has_suffix(path, (suffix,)):
            return path.name[: -len(suffix)]
    return path.name


def find_scans(
    root: Path, skip: Callable[[Path], bool] = lambda folder: False, everything: bool = False
) -> list[ScanSource]:
    """Finds image files and DICOM CT scans. What looks like a scan but cannot be used comes with a refusal.

    Args:
        root: The folder to search. A zip archive counts as a folder.
        skip: Tells which folders to leave out.
        everything: Also return what is `incidental`.
    """
    search = _Search()
    for folder, files in walk(root, skip, search.add_error):
        search.add_folder(folder, files)
    return [source for source in search.sources() if everything or not source.incidental]


@dataclass
class _Part:
    """Enough of a scan to tell if another folder continues it."""

    index: int
    first: DicomImage
    low_mm: float
    high_mm: float


class _Search:
    def __init__(self) -> None:
        self._found: list[ScanSource] = []
        self._parts: dict[tuple[str, str, str], list[_Part]] = defaultdict(list)
        self._ct_studies: set[str] = set()
        self._scout_studies: dict[int, str] = {}
        self._archives: dict[Path, int] = {}
        """Where the sources of each outermost archive start."""

    def sources(self) -> list[ScanSource]:
        # A disc has a folder for each series, and a study's scouts and pages may come before its scan.
        for index, study_uid in self._scout_studies.items():
            if study_uid and study_uid in self._ct_studies:
                self._found[index] = replace(self._found[index], refusal=InputError("no_slices"), incidental=True)
        sources = list(self._found)
        # An archive without any scan, such as one of results, is named once.
        for archive, start in reversed(self._archives.items()):
            inside = list(takewhile(lambda source: source.path.is_relative_to(archive), sources[start:]))  # noqa: B023
            if all(has_suffix(source.path, (SEGMENTATION,)) or _is_capture(source) for source in inside):
                sources[start : start + len(inside)] = [_refused(Path(archive), "no_series")]
        return sources

    def add_error(self, folder: Path, refusal: InputError) -> None:
        self._found.append(ScanSource(folder, refusal=refusal))

    def add_folder(self, folder: Path, files: list[Path]) -> None:
        if is_zip(folder) and not is_zipped(folder):
            self._archives[folder] = len(self._found)
        self._found += [ScanSource(file) for file in files if is_image_file(file)]
        images, damage = images_in([file for file in files if not is_image_file(file)])
        dicom_files = {image.file for image in images}
        self._found += _other_formats(folder, [file for file in files if file not in dicom_files])
        stacks = find_stacks(images)
        for label, stack in stacks.items():
            own = tuple(dict.fromkeys(image.file for image in stack))
            # Nothing tells which scan lacks a damaged image, so all are refused.
            scan = ScanSource(folder, own, _label_within_files(stack, images), refusal=damage)
            self._add_scan(_identified(replace(scan, label=label if len(stacks) > 1 else ""), stack[0]), stack)
        if stacks:
            self._found += _beside_scans(folder, images, list(stacks.values()))
        elif damage:
            unreadable = ScanSource(folder, refusal=damage)
            self._found.append(_identified(unreadable, images[0]) if images else unreadable)
        else:
            self._add_without_scan(folder, [image for image in images if image.modality not in COMPANIONS])

    def _add_without_scan(self, folder: Path, images: list[DicomImage]) -> None:
        if not images:
            return
        source = _identified(ScanSource(folder, refusal=_why_no_scan(folder, images)), images[0])
        if source.refusal and source.refusal.kind == "no_slices":
            self._scout_studies[len(self._found)] = images[0].study_uid
        self._found.append(source)

    def _add_scan(self, scan: ScanSource, stack: Stack) -> None:
        """Discs spread one long series over several folders. A copy or another phase covers the same ground."""
        if is_pictures(stack):
            self._scout_studies[len(self._found)] = stack[0].study_uid
            self._found.append(scan)
            return
        self._ct_studies.add(stack[0].study_uid)
        if scan.series_uid and not scan.series and all(all(image.geometry.values()) for image in stack):
            heights = heights_mm(stack)
            part = _Part(len(self._found), stack[0], heights.min(), heights.max())
            earlier_parts = self._parts[scan.patient_id, scan.series_uid, scan.frame_uid]
            for earlier in earlier_parts:
                whole = self._found[earlier.index]
                apart = part.low_mm > earlier.high_mm or part.high_mm < earlier.low_mm
                nearby = whole.path != scan.path and whole.path.parent in scan.path.parents
                if apart and nearby and are_parallel(earlier.first, part.first):
                    refusal = whole.refusal or scan.refusal
                    self._found[earlier.index] = replace(whole, files=whole.files + scan.files, refusal=refusal)
                    earlier.low_mm = min(earlier.low_mm, part.low_mm)
                    earlier.high_mm = max(earlier.high_mm, part.high_mm)
                    return
            earlier_parts.append(part)
        self._found.append(scan)


def _is_capture(source: ScanSource) -> bool:
    return source.refusal is not None and source.refusal.kind in ("no_slices", "captures") and not source.incidental


def _label_within_files(stack: Stack, images: list[DicomImage]) -> str | None:
    """Returns the label that chooses a scan if its multi-frame files hold others too."""
    if not stack[0].frame:
        return None
    files = {image.file for image in stack}
    stacks = find_stacks(image for image in images if image.file in files)
    if len(stacks) == 1:
        return None
    return next((label for label, other in stacks.items() if stack[0] in other), None)


def _other_formats(folder: Path, files: list[Path]) -> list[ScanSource]:
    """Refuses archives and images of formats that are not read. A folder of slices is refused once."""
    refused = [_refused(file, "archive") for file in files if has_suffix(file, ARCHIVES)]
    volumes = [file for file in files if has_suffix(file, OTHER_VOLUMES)]
    if len(volumes) > MAX_PAGES or sum(has_suffix(file, PICTURES) for file in files) > MAX_PAGES:
        return [*refused, _refused(folder, "other_format")]
    return refused + [_refused(file, "other_format") for file in volumes]


def _beside_scans(folder: Path, images: list[DicomImage], stacks: list[Stack]) -> list[ScanSource]:
    """Returns an entry for each series of which no scan was made, and for what was left out of the others."""
    used = set().union(*stacks)
    left_out = defaultdict(list)
    for image in images:
        if image not in used and image.modality not in COMPANIONS:
            left_out[image.series].append(image)
    patients = {stack[0].patient_id for stack in stacks}
    sources = []
    for series in left_out.values():
        first = series[0]
        is_of_a_scan = first.is_slice and any(stack[0].series == first.series for stack in stacks)
        refusal = InputError("left_out", count=len(series)) if is_of_a_scan else _why_no_scan(folder, series)
        label = f"{first.series_number or 0}x"
        source = ScanSource(folder, label=label, refusal=refusal, incidental=first.patient_id in patients)
        sources.append(_identified(source, first))
    return sources


def _why_no_scan(folder: Path, images: list[DicomImage]) -> InputError:
    if any(image.modality != "CT" for image in images):
        return without_ct(folder, images)
    if sum(not image.is_scout for image in images) > MAX_PAGES:
        return InputError("captures")
    return InputError("no_slices")


def _refused(path: Path, kind: str) -> ScanSource:
    return ScanSource(path, refusal=InputError(kind, path=str(path)))


def _identified(source: ScanSource, image: DicomImage) -> ScanSource:
    # Contours are matched to scans by these UIDs, so only a scan has them.
    if source.files:
        source = replace(source, series_uid=image.series_uid, frame_uid=image.frame_uid)
    return replace(source, patient_id=image.patient_id, patient_name=image.patient_name)
