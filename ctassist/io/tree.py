"""The scans in a folder tree, and why anything else there is not one. It reads headers, one folder's at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.io.dicom.acquisitions import Stack
from ctassist.io.dicom.image import DicomImage, heights_mm, images_in
from ctassist.io.dicom.read import open_series
from ctassist.io.dicom.series import are_parallel, find_stacks, without_ct
from ctassist.io.images.files import METAIMAGE, NIFTI, NRRD, OTHER_VOLUMES, PICTURES, has_suffix
from ctassist.scan import Slices

IMAGE_SUFFIXES = (".seg.nrrd", *NRRD, *NIFTI, *METAIMAGE, ".hdr")
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar", ".iso", ".mrb")
COMPANIONS = {"SEG", "RTDOSE", "RTIMAGE", "OT", "SC", "DOC", "PR", "KO", "SR"}
"""Modalities that come with a CT, and that nobody takes for a scan."""
SYSTEM_FOLDERS = ("._", PARTIAL, "$RECYCLE", "$Recycle", "__MACOSX", "lost+found", "System Volume Information")
MAX_PAGES = 10
"""More pictures than this in one folder are the slices of a scan, not a dose report or screenshots."""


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
    """Returns a file's name without the suffix of an image format."""
    for suffix in IMAGE_SUFFIXES:
        if has_suffix(path, (suffix,)):
            return path.name[: -len(suffix)]
    return path.name


def is_image_file(path: Path) -> bool:
    return has_suffix(path, IMAGE_SUFFIXES)


def walk(
    root: Path, skip: Callable[[Path], bool] = lambda folder: False, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[Path, list[Path]]]:
    """Yields each folder with its files, in order. It follows a link once, and leaves out system and partial files."""
    seen = set()
    for name, folders, files in os.walk(root, onerror=on_error, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen or (folder != root and skip(folder)):
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(SYSTEM_FOLDERS))
        yield folder, [folder / name for name in sorted(files) if not name.startswith(("._", PARTIAL))]


def find_scans(
    root: Path, skip: Callable[[Path], bool] = lambda folder: False, everything: bool = False
) -> list[ScanSource]:
    """Finds image files and DICOM CT scans. What looks like a scan but cannot be used comes with a refusal.

    Args:
        root: The folder to search.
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

    def sources(self) -> list[ScanSource]:
        # A disc has a folder for each series, and a study's scouts may come before its scan.
        for index, study_uid in self._scout_studies.items():
            if study_uid and study_uid in self._ct_studies:
                self._found[index] = replace(self._found[index], incidental=True)
        return self._found

    def add_error(self, error: OSError) -> None:
        self._found.append(_refused(Path(error.filename), "no_access"))

    def add_folder(self, folder: Path, files: list[Path]) -> None:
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
            left_out[image.patient_id, image.series_uid].append(image)
    patients = {stack[0].patient_id for stack in stacks}
    sources = []
    for series in left_out.values():
        first = series[0]
        refusal = InputError("left_out", count=len(series)) if first.is_slice else _why_no_scan(folder, series)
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
