"""Which scans a folder holds, and which files of contours belong to each.

A DICOM file names its series. An image file has only its path, so a mask goes with the scan whose path starts with
the same words, as p1_labels.nrrd and p1/structures/Chiasm.nrrd go with p1_ct.nrrd.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ctassist.batch.cohort.structure_names import structure_of
from ctassist.batch.cohort.table import words
from ctassist.batch.jobs.provenance import unreviewed_in_dicom, unreviewed_in_segmentation
from ctassist.datasets.site.naming import Naming
from ctassist.datasets.site.patients import patient_keys
from ctassist.datasets.site.subject import Subject
from ctassist.errors import InputError
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.images.files import is_image_file, read_image_header
from ctassist.io.label_maps import label_values, same_grid, segment_names
from ctassist.io.tree import find_scans, stem
from ctassist.io.walking import walk
from ctassist.nodule.export.read_folder import LAYOUT as NODULE_LAYOUT
from ctassist.optic.export.read_folder import LAYOUT as OPTIC_LAYOUT
from ctassist.optic.export.read_folder import MODELLED

LABEL_WORD = re.compile(r"labels?(tr|ts|map)?|masks?|segs?|segmentations?|structures?|oars?")
KIND_WORD = re.compile(rf"ct|img|images?(tr|ts)?|data|scans?|volumes?|dicom|nifti|nrrd|{LABEL_WORD.pattern}")
"""The words of a path that say what kind of file it is, and not whose."""

Words = tuple[str, ...]


class Survey:
    """The scans under `root`, without the folders for which `skip` is true."""

    def __init__(self, root: Path, skip: Callable[[Path], bool]) -> None:
        self._root, self._skip = root, lambda folder: _is_signed_copy(folder) or skip(folder)
        self.subjects: list[Subject] = []
        self.unused: list[InputError] = []
        """Why each file of contours that has no subject could not be used."""
        self._masks: list[Path] = []
        self._by_words: dict[Words, list[Subject]] = defaultdict(list)
        self._by_folder: dict[Path, list[Subject]] = defaultdict(list)
        for source in find_scans(root, self._skip):
            if not source.files and not source.refusal and self._is_mask(source.path):
                self._masks.append(source.path)
                continue
            subject = Subject(source, source.patient_id or self._patient_of(source.path))
            self.subjects.append(subject)
            if not source.refusal:
                self._by_words[self._own_words(source.path, is_scan=True)].append(subject)
                self._by_folder[source.path.parent].append(subject)
        self._join_patients()

    def find_contours(self, naming: Naming) -> None:
        """Gives each subject the contours that `naming` knows."""
        naming.read_nnunet_labels(self._root / "dataset.json")
        slices = {file for subject in self.subjects for file in subject.source.files}
        # In our own results, this file has the nerves' names but holds only their modelled stretches.
        files = [file for file in self._masks if file.name != MODELLED]
        for _, found in walk(self._root, self._skip):
            files += [file for file in found if not is_image_file(file) and file not in slices]
        for file in files:
            try:
                if is_image_file(file):
                    self._add_image(file, naming)
                else:
                    self._add_dicom(ContourFile.open(file), naming)
            except InputError as error:
                self.unused.append(error)

    def _is_mask(self, path: Path) -> bool:
        if path.parent.name in ("imagesTr", "imagesTs"):
            return False
        folder = path.parent.name if path.parent != self._root else ""
        if any(LABEL_WORD.fullmatch(word) for word in words(f"{folder} {path.name}")):
            return True
        own = words(stem(path))
        return any(structure_of(" ".join(own[start:])) for start in range(len(own))) or _cannot_hold_hu(path)

    def _own_words(self, path: Path, is_scan: bool = False) -> Words:
        """Returns the words of a path that say whose it is. nnU-Net ends a CT's name in _0000."""
        if path == self._root:
            return ()
        name = stem(path).removesuffix("_0000") if is_scan else stem(path)
        return _without_kinds(" ".join([*path.relative_to(self._root).parts[:-1], name]))

    def _patient_of(self, path: Path) -> str:
        """Scans whose own names hold no number, as image and image_contrast, are of their numbered folder's patient."""
        is_in_numbered_folder = path.parent != self._root and re.search(r"\d", path.parent.name)
        if is_image_file(path) and is_in_numbered_folder and not re.search(r"\d", stem(path)):
            return " ".join(self._own_words(path.parent)) or path.name
        return " ".join(self._own_words(path, is_scan=True)) or path.name

    def _join_patients(self) -> None:
        """Gives one patient to the scans without a Patient ID whose paths name the same one."""
        scans = [subject for subject in self.subjects if not subject.source.refusal]
        unnamed = [subject for subject in scans if not subject.source.patient_id]
        named = [subject for subject in scans if subject.source.patient_id]
        keys = patient_keys([self._path_text(subject.source.path) for subject in (*unnamed, *named)], KIND_WORD)
        patients = {key: subject.patient for subject, key in zip(named, keys[len(unnamed) :], strict=True)}
        for subject in named:
            patients.update(dict.fromkeys(patient_keys([subject.patient, ""], KIND_WORD)[:1], subject.patient))
        # Scans that share a numbered folder are one patient's already, and bring their keys together.
        for subject, key in zip(unnamed, keys, strict=False):
            earlier, joined = subject.patient, patients.setdefault(key, subject.patient)
            patients = {other: joined if patient == earlier else patient for other, patient in patients.items()}
            for other in unnamed:
                if other.patient == earlier:
                    other.patient = joined

    def _path_text(self, path: Path) -> str:
        return "/".join([*path.relative_to(self._root).parts[:-1], stem(path).removesuffix("_0000")])

    def _add_image(self, file: Path, naming: Naming) -> None:
        """A mask belongs to the scan whose words are the longest start of its own, or to the only one beside it."""
        own = self._own_words(file)
        start = next((own[:count] for count in range(len(own), -1, -1) if own[:count] in self._by_words), None)
        if start is None:
            owners, rest = self._by_folder.get(file.parent, []), _without_kinds(stem(file))
        else:
            owners, rest = self._by_words[start], own[len(start) :]
            if rest[: len(start)] == start:  # HaN-Seg repeats the folder's name in each file's.
                rest = rest[len(start) :]
        segments = segment_names(file)
        structure = None if re.search(r"[~+]", file.name) else naming.of_file(list(rest))
        # A name that goes on may be another scan's, such as a replan's.
        needs_same_grid = start is None or (rest and segments and not structure)
        if len(owners) != 1 or (needs_same_grid and not same_grid(file, owners[0].source.path)):
            raise InputError("no_owner", path=str(file))
        unreviewed = unreviewed_in_segmentation(file) if segments else set()
        if len(segments) > 1 or (segments and not structure):
            owners[0].add(file, {name: naming.of_name(name) for name in segments}, unreviewed)
        elif rest:
            owners[0].add(file, {stem(file): structure}, {stem(file)} if unreviewed else set())
        else:
            owners[0].add(file, naming.of_values(label_values(file)), set())

    def _add_dicom(self, contours: ContourFile | None, naming: Naming) -> None:
        """Other series share a frame of reference, so that decides only if the file names no series."""
        if contours is None:
            return
        if contours.series_uids:
            owners = [subject for subject in self.subjects if subject.source.series_uid in contours.series_uids]
        else:
            owners = [subject for subject in self.subjects if subject.source.frame_uid in contours.frame_uids]
        if contours.patient_id:
            owners = [subject for subject in owners if subject.source.patient_id in ("", contours.patient_id)]
        if len(owners) != 1:
            raise InputError("no_owner", path=str(contours.path))
        owners[0].structure_sets[contours.path] = contours.approved, contours.made
        meanings = {name: naming.of_name(name) for name in contours.names.values()}
        owners[0].add(contours.path, meanings, unreviewed_in_dicom(contours))


def _is_signed_copy(folder: Path) -> bool:
    """It holds contours that have since been changed."""
    return any(folder.match(layout.archives) for layout in (NODULE_LAYOUT, OPTIC_LAYOUT))


def _without_kinds(text: str) -> Words:
    return tuple(word for word in words(text) if not KIND_WORD.fullmatch(word))


def _cannot_hold_hu(path: Path) -> bool:
    try:
        dtype = read_image_header(path).dtype
    except InputError:
        return False
    return dtype.kind == "u" or dtype.itemsize == 1
