"""Which scans a folder holds, and which contours belong to each."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import SimpleITK as sitk

from ctassist.batch.structure_names import NODULE, OPTIC, structure_of, words
from ctassist.datasets.site import lidc
from ctassist.errors import InputError
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.label_maps import label_values, read_segments, same_grid, segment_names
from ctassist.io.tree import ScanSource, find_scans, is_image_file, stem, walk
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan

# Words in a path that say what kind of file it is, and not whose.
KINDS = re.compile(
    r"ct|img|images?(tr|ts)?|data|scans?|volumes?|dicom|nifti|nrrd|labels?(tr|ts|map)?|masks?|segs?|segmentations?|structures?|oars?"
)
LABEL_WORDS = re.compile(r"labels?(tr|ts|map)?|masks?|segs?|segmentations?|structures?|oars?")
UNSIGNED = (sitk.sitkUInt8, sitk.sitkUInt16, sitk.sitkUInt32, sitk.sitkUInt64, sitk.sitkInt8)
SOURCES, KEY = "sources.csv", "key.json"
USUAL_VALUES = {"optic": dict(zip("123", OPTIC, strict=True)), "nodule": {"1": NODULE}}


def is_converted(folder: Path) -> bool:
    """An earlier run's copies of the scans must not pass for more patients."""
    return (folder / KEY).is_file() and (folder / SOURCES).is_file()


@dataclass(frozen=True)
class Match:
    """A name in a file, and the structure that it was taken for."""

    file: Path
    name: str
    structure: str


@dataclass(frozen=True)
class Outline:
    structure: str
    mask: Mask
    texture: float = float("nan")


@dataclass
class Subject:
    found: ScanSource
    patient: str
    matches: list[Match] = field(default_factory=list)
    sets: dict[Path, tuple[bool, str]] = field(default_factory=dict)
    """Whether each of its structure sets is approved, and its date."""
    ignored: list[str] = field(default_factory=list)
    lidc_contours: list[lidc.Contour] = field(default_factory=list)

    def outlines(self, scan: Scan) -> list[Outline]:
        found = (
            [Outline(NODULE, *read) for read in lidc.read_outlines(self.lidc_contours, scan)]
            if self.lidc_contours
            else []
        )
        for file in dict.fromkeys(match.file for match in self.matches):
            meanings = {match.name: match.structure for match in self.matches if match.file == file}
            contours = None if is_image_file(file) else ContourFile.open(file)
            drawn = contours.read(scan, meanings.get) if contours else read_segments(file, scan.grid)
            whole_file = meanings.get(stem(file)) if len(drawn) == 1 else None
            found += [
                Outline(name, d.mask) for d in drawn if (name := meanings.get(d.name, whole_file)) and d.mask.count
            ]
        return found


class Naming:
    """`given` maps the user's own names and label values to structures, and overrules the usual ones."""

    def __init__(self, job: str, given: Mapping[str, str]) -> None:
        self._wanted = {"optic": OPTIC, "nodule": (NODULE,)}.get(job, ())
        self._given = {"".join(words(name)): structure for name, structure in given.items()}
        self._values = {} if any(map(str.isdecimal, self._given)) else USUAL_VALUES.get(job, {})

    def learn(self, description: Path) -> None:
        """nnU-Net says what its label values mean."""
        if not description.is_file():
            return
        try:
            labels = json.loads(description.read_text(encoding="utf-8-sig"))["labels"]
            pairs = [(key, value) if key.isdecimal() else (str(value), key) for key, value in labels.items()]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError("damaged_record", path=str(description)) from error
        self._given = {value: self.of_name(str(name)) or "none" for value, name in pairs} | self._given
        self._values = {}

    def of_name(self, name: str) -> str | None:
        structure = self._given.get("".join(words(name))) or structure_of(name)
        return structure if structure in self._wanted else None

    def of_values(self, values: list[str]) -> dict[str, str | None]:
        """Numbers say nothing by themselves, so a map with other values than the usual ones is not guessed at."""
        usual = self._values if set(values) <= self._values.keys() else {}
        return {value: self.of_name(value) or usual.get(value) for value in values}

    def of_file(self, own_words: list[str]) -> str | None:
        """From the words of a mask file's name that are not its scan's."""
        return self.of_name(" ".join(own_words)) if own_words and not "".join(own_words).isdecimal() else None


def survey(
    root: Path, job: str, naming: Naming, with_lidc: bool, output: Path
) -> tuple[list[Subject], list[InputError]]:
    """The scans, and why any file of contours could not be used."""

    def skip(folder: Path) -> bool:
        return folder.resolve() == output.resolve() or is_converted(folder)

    found = find_scans(root, skip)
    masks = [scan.path for scan in found if not scan.files and not scan.refusal and _is_mask(scan.path, root)]
    subjects = [Subject(scan, scan.patient_id or _patient(scan.path, root)) for scan in found if scan.path not in masks]
    if job == "upscale":
        return subjects, []
    remarks, usable = [], [subject for subject in subjects if not subject.found.refusal]
    others = (file for _, files in walk(root, skip) for file in files if not is_image_file(file))
    slices = {file for subject in usable for file in subject.found.files}
    keys = [(_key(subject.found.path, root, is_scan=True), subject) for subject in usable]
    naming.learn(root / "dataset.json")
    for file in [*masks, *(file for file in others if file not in slices)]:
        try:
            if is_image_file(file):
                _add_image(file, _key(file, root), keys, naming)
            elif contours := ContourFile.open(file):
                _add_dicom(contours, subjects, naming)
        except InputError as error:
            remarks.append(error)
    for subject in usable if with_lidc else ():
        subject.lidc_contours = lidc.contours_of(subject.found.series_uid)
    for subject in subjects if job == "optic" else ():
        _keep_one_set(subject)
    return subjects, remarks


def _is_mask(path: Path, root: Path) -> bool:
    if path.parent.name in ("imagesTr", "imagesTs"):
        return False
    if any(
        LABEL_WORDS.fullmatch(word) for word in words(f"{path.parent.name if path.parent != root else ''} {path.name}")
    ):
        return True
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return False
    own = words(stem(path))
    return reader.GetPixelID() in UNSIGNED or any(structure_of(" ".join(own[start:])) for start in range(len(own)))


def _key(path: Path, root: Path, is_scan: bool = False) -> list[str]:
    """The words of a path that say whose it is. nnU-Net ends a CT's name in _0000."""
    name = re.sub(r"_0000$", "", stem(path)) if is_scan else stem(path)
    parts = [*path.relative_to(root).parts[:-1], name] if path != root else []
    return [word for word in words(" ".join(parts)) if not KINDS.fullmatch(word)]


def _patient(path: Path, root: Path) -> str:
    """Scans whose own names hold no number, as image and image_contrast, are of their folder's patient."""
    has_number = re.search(r"\d", stem(path))
    by_folder = is_image_file(path) and path.parent != root and not has_number and re.search(r"\d", path.parent.name)
    return " ".join(_key(path.parent if by_folder else path, root, is_scan=not by_folder)) or path.name


def _add_image(file: Path, key: list[str], keys: list[tuple[list[str], Subject]], naming: Naming) -> None:
    """A mask belongs to the scan whose key is the longest start of its own, or else to the only one beside it."""
    owners = [(len(own), subject) for own, subject in keys if key[: len(own)] == own]
    longest = max((length for length, _ in owners), default=0)
    subjects = [subject for length, subject in owners if length == longest]
    rest = key[longest:]
    # HaN-Seg repeats the folder's name in each file's.
    rest = rest[longest:] if longest and rest[:longest] == key[:longest] else rest
    if not owners:
        subjects = [subject for _, subject in keys if subject.found.path.parent == file.parent]
        rest = [word for word in words(stem(file)) if not KINDS.fullmatch(word)]
    structure = None if re.search(r"[~+]", file.name) else naming.of_file(rest)
    names = [] if structure else segment_names(file)
    # A name that goes on may be another scan's, such as a replan's.
    needs_proof = not owners or (rest and names)
    if len(subjects) != 1 or (needs_proof and not same_grid(file, subjects[0].found.path)):
        raise InputError("no_owner", path=str(file))
    if names:
        meanings = {name: naming.of_name(name) for name in names}
    else:
        meanings = {stem(file): structure} if rest else naming.of_values(label_values(file))
    _note(subjects[0], file, meanings)


def _add_dicom(contours: ContourFile, subjects: list[Subject], naming: Naming) -> None:
    """Other series share a frame of reference, so that decides only if the file names no series."""
    if contours.series_uids:
        owners = [s for s in subjects if s.found.series_uid in contours.series_uids]
    else:
        owners = [s for s in subjects if s.found.frame_uid in contours.frame_uids]
    owners = [s for s in owners if not contours.patient_id or s.found.patient_id in ("", contours.patient_id)]
    if len(owners) != 1:
        raise InputError("no_owner", path=str(contours.path))
    owners[0].sets[contours.path] = contours.approved, contours.made
    _note(owners[0], contours.path, {name: naming.of_name(name) for name in contours.names.values()})


def _keep_one_set(subject: Subject) -> None:
    """Of several with nerves, the approved or else the newest. A tie is left for the user."""
    sets = {match.file: subject.sets[match.file] for match in subject.matches if match.file in subject.sets}
    subject.matches = [m for m in subject.matches if m.file not in sets or sets[m.file] == max(sets.values())]


def _note(subject: Subject, file: Path, meanings: Mapping[str, str | None]) -> None:
    subject.matches += [Match(file, name, structure) for name, structure in meanings.items() if structure]
    subject.ignored += [name for name, structure in meanings.items() if not structure]
