"""Keeps patients' names out of messages and case IDs. Paths are kept out too, since folders often bear a name."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from itertools import permutations
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.markups import SUFFIXES
from ctassist.batch.cohort.table import words
from ctassist.errors import InputError
from ctassist.io.dicom.image import read_images
from ctassist.io.images.files import is_image_file
from ctassist.io.tree import ScanSource
from ctassist.io.walking import walk
from ctassist.io.zips import ZipPath
from ctassist.worker.child import WorkerDiedError

MAX_NAME_LETTERS = 24
SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
"""Python hands on the bytes of a path that are not UTF-8 as these surrogates."""
NOT_NAMES = {"ct", "anon", "anonymous", "anonymized", "anonymised", "patient", "unknown", "none", "test", "case"}


def safe_message(error: Exception, case: Case) -> str:
    """Words an error without any path, and without a library's text, which may quote a DICOM header."""
    if isinstance(error, InputError):
        values = dict(error.values)
        for key, value in error.values.items():
            if key == "path" or os.path.isabs(str(value)):  # noqa: PTH117
                values[key] = _role_of(Path(str(value)), case)
        return str(InputError(error.kind, **values))
    if isinstance(error, OSError):
        return f"{os.strerror(error.errno) if error.errno else type(error).__name__}."
    if isinstance(error, WorkerDiedError):
        return str(error)
    return "The job failed unexpectedly. To see why, run its own command on this scan."


def safe_remarks(remarks: Iterable[str]) -> list[str]:
    """Cuts off the explanation of each remark that names a path."""
    return [f"{remark.partition(':')[0]}." if re.search(r"\B/\S|\\", remark) else remark for remark in remarks]


def _role_of(path: Path, case: Case) -> str:
    if path == case.reference:
        return "[reference]"
    if case.mr and path.is_relative_to(case.mr.path) and not (case.source and case.source.path == case.mr.path):
        return "[MR]"
    if path.name.lower().endswith(SUFFIXES):
        return "[point list]"
    if case.source and path.is_relative_to(case.source.path):
        return "[scan]"
    return "[file]"


def patient_names(sources: Iterable[ScanSource]) -> set[str]:
    """Returns the ways in which a folder might spell the patient names in these scans' DICOM headers."""
    return {spelling for source in sources for spelling in name_spellings(_patient_name(source))}


def name_spellings(patient_name: str) -> set[str]:
    """Returns a name's words, alone and run together. A word with digits is a pseudonym, and is left out."""
    parts: set[str] = set()
    for component in re.split(r"[\^= ]", patient_name):
        if not re.search(r"\d", component):
            parts.update(words(component), words(component.casefold().translate(SPELLED_OUT)))
    parts = {part for part in parts if len(part) > 1 or not part.isascii()} - NOT_NAMES
    joined: set[str] = set()
    for first, second in permutations(parts, 2):
        joined.update((first + second, first[0] + second, first + second[0]))
    return parts | {text for text in joined if len(text) > 2}


def holds_name(text: str, spellings: Collection[str]) -> bool:
    """Tells whether a file or folder name holds one of `spellings`. A short one must be a whole word."""
    found = re.findall(r"\D+", "0".join(words(text.translate(AS_LATIN_1))))
    if any(word in spellings for word in found):
        return True
    letters = "".join(found)
    for start in range(len(letters)):
        for stop in range(start + 1, min(start + MAX_NAME_LETTERS, len(letters)) + 1):
            piece = letters[start:stop]
            if piece in spellings and (len(piece) > 3 or not piece.isascii()):
                return True
    return False


def _patient_name(source: ScanSource) -> str:
    """Reads the first DICOM header, unless the source knows the name already."""
    if source.patient_name or source.refusal or is_image_file(source.path):
        return source.patient_name
    files: Iterable[Path] = source.files or [source.path]
    if not source.files and (os.path.isdir(source.path) or isinstance(source.path, ZipPath)):  # noqa: PTH112
        files = (file for _, found in walk(source.path) for file in found)
    for file in files:
        with contextlib.suppress(InputError, OSError):
            for image in read_images(file):
                return image.patient_name
    return ""
