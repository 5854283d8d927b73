"""From a folder tree or a table to cases."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from ctassist.batch.case import Case
from ctassist.batch.manifest import read_table
from ctassist.batch.markups import SUFFIXES, read_markups
from ctassist.batch.output_folder import read_record
from ctassist.batch.privacy import name_parts, with_safe_ids
from ctassist.errors import InputError
from ctassist.io.dicom.headers import DAMAGE, is_dicom, read_header
from ctassist.io.tree import ScanSource, find_scans, is_image_file, stem, walk

LABEL_FILE = re.compile(r"(?i)(^|[-_. ])(seg|segmentation|labels?|masks?)\.")


def plan_cases(source: Path, job: str, output: Path) -> list[Case]:
    if not source.exists():
        raise InputError("not_found", path=str(source))
    if source.is_dir():
        cases = _from_tree(source, job == "nodule", output)
    else:
        cases = [with_names(case) for case in read_table(source, job == "nodule")]
    if not cases:
        raise InputError("no_cases", path=str(source))
    return with_safe_ids(cases)


def with_names(case: Case) -> Case:
    """Looks up whose scan it is. One that cannot be read is refused when its turn comes."""
    if not isinstance(case.source, ScanSource) or is_image_file(path := case.source.path):
        return case
    files = case.source.files[:1] or ([path] if os.path.isfile(path) else (f for _, found in walk(path) for f in found))  # noqa: PTH113
    names = set()
    for file in files:
        with contextlib.suppress(*DAMAGE):
            names.add(str(read_header(file, brief=True).get("PatientName") or "") if is_dicom(file) else "")
    return replace(case, names=tuple(sorted({part for name in names for part in name_parts(name)})))


def _from_tree(root: Path, with_clicks: bool, output: Path) -> list[Case]:
    scans = find_scans(root, skip=lambda folder: folder.resolve() == output or bool(read_record(folder)))
    scans = [scan for scan in scans if not (is_image_file(scan.path) and LABEL_FILE.search(scan.path.name))]
    cases = []
    for scan in scans:
        parts = [*scan.path.relative_to(root).parts[:-1], stem(scan.path), *([f"s{scan.label}"] if scan.label else [])]
        case = Case("_".join(parts), scan, names=name_parts(scan.patient_name))
        if with_clicks and not scan.refusal:
            try:
                case = replace(case, clicks=tuple(p for file in _markups_of(scan, scans) for p in read_markups(file)))
            except InputError as refusal:
                case = replace(case, refusal=refusal)
        cases.append(case)
    return cases


def _markups_of(scan: ScanSource, scans: list[ScanSource]) -> list[Path]:
    """Those named like the scan and beside it; else those in a folder that has no other scan."""
    named = [scan.path.with_name(stem(scan.path) + suffix) for suffix in SUFFIXES]
    if beside := [path for path in named if path.is_file()]:
        return beside[:1]
    rivals = [other for other in scans if not (other.refusal and other.refusal.kind == "not_ct")]
    taken = {stem(other.path) + suffix for other in scans for suffix in SUFFIXES}
    for folder in (scan.path, scan.path.parent):
        if folder.is_dir() and sum(other.path.is_relative_to(folder) for other in rivals) == 1:
            files = sorted(f for f in folder.iterdir() if f.name.lower().endswith(SUFFIXES) and f.name[:2] != "._")
            if files := [file for file in files if file.name not in taken or folder == scan.path]:
                return files
    return []
