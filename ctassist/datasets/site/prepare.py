"""From a folder of the user's scans and contours to a data folder, split by patient."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ctassist.batch.case import Case
from ctassist.batch.privacy import name_parts, names_in, safe_message, with_safe_ids
from ctassist.batch.structure_names import OPTIC
from ctassist.datasets.site import convert
from ctassist.datasets.site.survey import KEY, SOURCES, Subject
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.io.read import read_scan
from ctassist.io.table import Row, write_csv
from ctassist.io.tree import stem
from ctassist.progress import ProgressBar

HELD_OUT_SHARE = 0.2


class _Converted(NamedTuple):
    name: str
    patient: str
    content: str
    source: str


def is_prepared(folder: Path) -> bool:
    """A clinic's own list of patients may be called index.csv too."""
    files = filter(Path.is_file, (folder / part / "index.csv" for part in ("", "nodules", "optic", "slices")))
    return any(
        re.search(rb"\b(readers|coverage|contiguous)\b", file.read_bytes().partition(b"\n")[0]) for file in files
    )


def listing(subjects: list[Subject], root: Path, job: str) -> Iterator[str]:
    """What a run would use. It reads no CT's voxels."""
    for subject, case in zip(subjects, _cases(subjects, root), strict=True):
        problem = _problem(subject, job)
        yield f"{case.id}: {f'skipped. {safe_message(problem, case.names)}' if problem else 'usable'}"
        several = len({match.file for match in subject.matches}) > 1 and bool(problem)
        for match in subject.matches:
            source = f" ({_safe(match.file.name, case)})" * several
            yield f"  {_safe(match.name, case)} -> {match.structure}{source}"
        if outlines := len({contour[0] for contour in subject.lidc_contours}):
            yield f"  {outlines} outlines from pylidc"
        if subject.ignored:
            yield f"  not used: {', '.join(_safe(name, case) for name in subject.ignored)}"
    usable = [subject for subject in subjects if not _problem(subject, job)]
    yield f"{len(usable)} of {len(subjects)} scans are usable, of {len({s.patient for s in usable})} patients."


def prepare(subjects: list[Subject], root: Path, data: Path, job: str, through_plane: bool, seed: int) -> None:
    """Makes `data`, unless an earlier run made it from the same files."""
    key = _key(subjects, [job, through_plane, seed])
    if data.exists():
        if not (data / KEY).is_file() or (data / KEY).read_text(encoding="utf-8") != key:
            raise InputError("other_run", path=str(data))
        return
    data.parent.mkdir(parents=True, exist_ok=True)
    with replacing(data) as partial:
        partial.mkdir()
        rows, scans = _converted(subjects, root, partial, job, through_plane)
        # Scans are of one patient if they share an ID or their voxels, however long that chain.
        linked = [[a.patient == b.patient or a.content == b.content for a in scans] for b in scans]
        count, groups = connected_components(np.array(linked).reshape(len(scans), len(scans)))
        if count < 2:
            raise InputError("too_few_patients", count=count)
        firsts = [
            min(scan.patient for scan, own in zip(scans, groups, strict=True) if own == group) for group in range(count)
        ]
        held_out = _held_out(firsts, seed)
        # Scans and patients get numbers, so that weights which list them can be shared.
        places = {s.name: (f"patient{g + 1}", firsts[g] in held_out) for s, g in zip(scans, groups, strict=True)}
        for part, found in rows.items():
            write_csv(
                partial / part / "index.csv", (_placed(partial / part, row, *places[name]) for name, row in found)
            )
        write_csv(
            partial / SOURCES, ({"scan": s.name, "patient": places[s.name][0], "source": s.source} for s in scans)
        )
        (partial / KEY).write_text(key, encoding="utf-8")


def _converted(
    subjects: list[Subject], root: Path, data: Path, job: str, through_plane: bool
) -> tuple[dict[str, list[tuple[str, Row]]], list[_Converted]]:
    rows: dict[str, list[tuple[str, Row]]] = defaultdict(list)
    scans, progress = [], ProgressBar("scans")
    for number, (subject, case) in enumerate(zip(subjects, _cases(subjects, root), strict=True), start=1):
        progress(number - 1, len(subjects))
        name = f"scan{number}"
        try:
            if problem := _problem(subject, job):
                raise problem
            scan = read_scan(subject.found.open())
            scan.require_acquired()
            if job == "upscale":
                added = list(convert.add_slices(data, name, "train", scan, through_plane))
            else:
                outlines = subject.outlines(scan)
                add = convert.add_head if job == "optic" else convert.add_nodules
                if not (added := list(add(data, name, "train", scan, outlines)) if outlines else []):
                    raise InputError("nothing_drawn")
        except InputError as error:
            print(f"{case.id}: skipped. {safe_message(error, case.names)}")
            continue
        scans.append(_Converted(name, subject.patient, scan.content_key, case.id))
        for part, row in added:
            rows[part].append((name, row))
    progress(len(subjects), len(subjects))
    return rows, scans


def _safe(text: str, case: Case) -> str:
    return "(holds the patient's name)" if names_in(text, case.names) else text


def _held_out(patients: list[str], seed: int) -> set[str]:
    """By a hash of each patient, so that nobody changes sides when more are added."""
    draws = {
        p: int(hashlib.sha256(f"{seed} {p}".encode(errors="replace")).hexdigest()[:8], 16) / 16**8 for p in patients
    }
    ranked = sorted(patients, key=draws.__getitem__)
    return {p for p in ranked[:-1] if draws[p] < HELD_OUT_SHARE or p == ranked[0]}


def _placed(folder: Path, row: Row, patient: str, held_out: bool) -> Row:
    if held_out and (path := folder / "train" / f"{row['id']}.npz").exists():
        (folder / "val").mkdir(exist_ok=True)
        path.replace(folder / "val" / path.name)
    return {**row, "patient": patient, "split": "val" if held_out else "train"}


def _problem(subject: Subject, job: str) -> InputError | None:
    counts = Counter(match.structure for match in subject.matches)
    if subject.found.refusal:
        return subject.found.refusal
    if job == "nodule" and not counts and not subject.lidc_contours:
        return InputError("nothing_drawn")
    if job == "optic" and not (counts[OPTIC[0]] and counts[OPTIC[1]]):
        return InputError("lacks_nerves")
    if job == "optic" and max(counts.values()) > 1:
        return InputError("drawn_twice", name=counts.most_common(1)[0][0])
    return None


def _cases(subjects: list[Subject], root: Path) -> list[Case]:
    found = [subject.found for subject in subjects]
    names = ["_".join([*f.path.relative_to(root).parts[:-1], stem(f.path), *filter(None, [f.label])]) for f in found]
    return with_safe_ids(
        [Case(name, f, names=name_parts(f.patient_name)) for name, f in zip(names, found, strict=True)]
    )


def _key(subjects: list[Subject], settings: list[object]) -> str:
    files = [
        f for s in subjects for f in (*(s.found.files or [s.found.path]), *(m.file for m in s.matches)) if f.is_file()
    ]
    state = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    meanings = [[(match.name, match.structure) for match in s.matches] + [len(s.lidc_contours)] for s in subjects]
    return json.dumps(hashlib.sha256(json.dumps([state, meanings, settings]).encode()).hexdigest())
