"""The scans in a folder tree. Only headers are read, and one folder's at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset

from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.io.dicom.headers import DAMAGE, GEOMETRY, file_of, frame_of, height_mm, images_in, normal_of
from ctassist.io.dicom.read import open_series
from ctassist.io.dicom.series import Stack, find_stacks, same_stack
from ctassist.scan.slices import Slices

IMAGE_SUFFIXES = (".seg.nrrd", ".nrrd", ".nhdr", ".nii.gz", ".nii", ".mha", ".mhd")
# Objects that come with a CT, and are not scans that a user may have taken for one.
COMPANIONS = {"CT", "SEG", "RTDOSE", "RTIMAGE", "OT", "SC", "DOC", "PR", "KO", "SR"}
SYSTEM_FOLDERS = ("._", PARTIAL, "$", "__MACOSX", "lost+found", "System Volume Information")
# More screen captures than this are not a dose report.
MAX_PAGES = 10


@dataclass(frozen=True)
class ScanSource:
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
    patient_id: str = ""
    patient_name: str = ""
    refusal: InputError | None = None

    def open(self) -> Slices | Path:
        """For `read_scan`."""
        if self.refusal:
            raise self.refusal
        return open_series(self.files[0].parent, self.series, self.files) if self.files else self.path


def stem(path: Path) -> str:
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


def is_image_file(path: Path) -> bool:
    return stem(path) != path.name


def walk(
    root: Path, skip: Callable[[Path], bool] = lambda folder: False, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, in order. It follows links, once, and leaves out hidden and half-written names."""
    seen = set()
    for name, folders, files in os.walk(root, onerror=on_error, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen or (folder != root and skip(folder)):
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(SYSTEM_FOLDERS))
        yield folder, [folder / name for name in sorted(files) if not name.startswith(("._", PARTIAL))]


@dataclass
class _Part:
    """Enough of a scan to tell if another folder continues it."""

    index: int
    first: Dataset
    span_mm: tuple[float, float]


def find_scans(root: Path, skip: Callable[[Path], bool] = lambda folder: False) -> list[ScanSource]:
    """Image files, DICOM CT scans, and folders of other scans with the reason that they cannot be used."""
    found: list[ScanSource] = []
    parts: dict[tuple[str, str], list[_Part]] = defaultdict(list)

    def refuse(error: OSError) -> None:
        found.append(ScanSource(Path(error.filename), refusal=InputError("no_access", path=error.filename)))

    for folder, files in walk(root, skip, refuse):
        found += [ScanSource(file) for file in files if is_image_file(file)]
        for scan, stack in _in_folder(folder, [file for file in files if not is_image_file(file)]):
            # Discs spread one long series over several folders. A copy or another phase covers the same ground.
            known = parts[scan.series_uid, scan.frame_uid]
            own = _part(len(found), stack) if scan.series_uid and not scan.series else None
            other = next((part for part in known if own and _continues(part, own, found[part.index], scan)), None)
            if own and other:
                whole = found[other.index]
                found[other.index] = replace(
                    whole, files=whole.files + scan.files, refusal=whole.refusal or scan.refusal
                )
                other.span_mm = min(*other.span_mm, *own.span_mm), max(*other.span_mm, *own.span_mm)
            else:
                known += filter(None, [own])
                found.append(scan)
    return found


def _part(index: int, stack: Stack) -> _Part | None:
    if not stack or not all(header.get(keyword) for header in stack for keyword in GEOMETRY):
        return None
    heights = [height_mm(header, normal_of(stack[0])) for header in stack]
    return _Part(index, stack[0], (min(heights), max(heights)))


def _continues(earlier: _Part, part: _Part, whole: ScanSource, scan: ScanSource) -> bool:
    apart = part.span_mm[0] > earlier.span_mm[1] or part.span_mm[1] < earlier.span_mm[0]
    nearby = whole.path != scan.path and whole.path.parent in scan.path.parents
    return apart and nearby and same_stack(earlier.first, part.first)


def _in_folder(folder: Path, files: list[Path]) -> list[tuple[ScanSource, Stack]]:
    images, damage = images_in(files)
    try:
        stacks = find_stacks(images)
    except DAMAGE:
        stacks, damage = {}, InputError("unreadable", path=str(folder))
    scans = []
    for label, stack in stacks.items():
        own = tuple(dict.fromkeys(map(file_of, stack)))
        # One multi-frame file can hold several.
        shared = find_stacks(header for header in images if file_of(header) in own) if frame_of(stack[0]) else {}
        series = next((key for key, s in shared.items() if len(shared) > 1 and s[0] is stack[0]), None)
        uid = str(stack[0].get("SeriesInstanceUID") or "")
        # Nothing tells which scan lacks a damaged image, so all are refused.
        scan = ScanSource(folder, own, series, label if len(stacks) > 1 else "", uid, refusal=damage)
        scans.append((_identified(scan, stack), stack))
    others = {str(header.get("Modality", "unknown")) for header in images} - COMPANIONS
    captures = sum(
        header.get("Modality") == "CT" and "LOCALIZER" not in header.get("ImageType", ()) for header in images
    )
    if others:
        damage = damage or InputError("not_ct", modality=", ".join(sorted(others)))
    elif captures > MAX_PAGES:
        damage = damage or InputError("captures")
    return scans or ([(_identified(ScanSource(folder, refusal=damage), images), [])] if damage else [])


def _identified(scan: ScanSource, images: list[Dataset]) -> ScanSource:
    first = images[0] if images else Dataset()
    frame, patient, name = (str(first.get(key) or "") for key in ("FrameOfReferenceUID", "PatientID", "PatientName"))
    return replace(scan, frame_uid=frame, patient_id=patient, patient_name=name)
