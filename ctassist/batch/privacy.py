"""Keeping patient names out of case IDs and messages. Exports often name their folders after the patient."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from ctassist.batch.case import Case
from ctassist.batch.structure_names import words
from ctassist.errors import InputError
from ctassist.io.tree import ScanSource

MAX_ID_BYTES = 80
MAX_NAME = 24
SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
NOT_NAMES = {"ct", "anon", "anonymous", "anonymized", "anonymised", "patient", "unknown", "none", "test", "case"}
WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def name_parts(patient_name: str) -> tuple[str, ...]:
    """A name with digits is a pseudonym, which is what a researcher knows the case by."""
    components = [part for part in re.split(r"[\^= ]", patient_name) if not re.search(r"\d", part)]
    spellings = (spelling for part in components for spelling in (part, part.casefold().translate(SPELLED_OUT)))
    parts = {word for spelling in spellings for word in words(spelling) if len(word) > 1 or not word.isascii()}
    parts -= NOT_NAMES
    # Short names are run together in folder names, or given with an initial.
    joined = {text for a, b in permutations(parts, 2) for text in (a + b, a[0] + b, a + b[0]) if len(text) > 2}
    return tuple(sorted(parts | joined))


def names_in(text: str, names: Collection[str]) -> set[str]:
    """A short name must be a whole word."""
    found = re.findall(r"\D+", "0".join(words(text)))
    joined = "".join(found)
    pieces = (joined[i:j] for i in range(len(joined)) for j in range(i + 1, min(i + MAX_NAME, len(joined)) + 1))
    return {piece for piece in (*found, *(p for p in pieces if len(p) > 3 or not p.isascii())) if piece in names}


def with_safe_ids(cases: list[Case]) -> list[Case]:
    """IDs that name nobody, suit any file system, and differ in more than letter case."""
    names = {name for case in cases for name in case.names}
    ids = [f"case-{_digest(case.id)}" if names_in(case.id, names) else _as_folder(case.id) for case in cases]
    counts = Counter(map(str.casefold, ids))
    ids = [
        f"{i}-{_digest(_origin(case))}" if counts[i.casefold()] > 1 else i for i, case in zip(ids, cases, strict=True)
    ]
    seen: Counter[str] = Counter()
    safe = []
    for text, case in zip(ids, cases, strict=True):
        seen[text.casefold()] += 1
        own = names_in(_origin(case), names)
        number = seen[text.casefold()]
        safe.append(replace(case, id=text if number == 1 else f"{text}-{number}", names=(*case.names, *own)))
    return safe


def safe_message(error: Exception, names: tuple[str, ...]) -> str:
    """Of a path, only the last part is given, and that only if it names nobody."""

    def short(path: object) -> str:
        name = Path(str(path)).name
        return "A file" if names_in(name, names) else name

    if isinstance(error, InputError):
        return str(InputError(error.kind, **{k: short(v) if k == "path" else v for k, v in error.values.items()}))
    if isinstance(error, OSError):
        return f"{error.strerror or type(error).__name__}{f': {short(error.filename)}' if error.filename else ''}."
    text = re.sub(r"\S*[/\\]\S*", "...", str(error))
    return text.partition(":")[0] if names_in(text, names) else text


def _origin(case: Case) -> str:
    source = case.source
    return f"{case.id} {source.path} {source.series} {source.label}" if isinstance(source, ScanSource) else case.id


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _as_folder(text: str) -> str:
    plain = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", text).strip(". ") or "_"
    if len(plain.encode()) > MAX_ID_BYTES:
        return f"{plain.encode()[: MAX_ID_BYTES - 9].decode(errors='ignore')}-{_digest(text)}"
    return f"_{plain}" if WINDOWS_DEVICES.fullmatch(plain) else plain
