"""Lists the cases in a folder tree or a table."""

import zipfile
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.manifest import read_manifest
from ctassist.batch.cohort.markups import SUFFIXES, is_markups_file, read_markups
from ctassist.batch.cohort.structure_names import may_name_a_mask
from ctassist.batch.output.record import is_batch_folder
from ctassist.errors import InputError
from ctassist.io import label_maps
from ctassist.io.images.files import is_image_file, read_image_header
from ctassist.io.tree import ScanSource, find_scans, stem
from ctassist.io.walking import walk
from ctassist.io.zips import is_zipped, located
from ctassist.nodule.export.read_folder import LAYOUT as NODULE_LAYOUT
from ctassist.optic.export.read_folder import LAYOUT as OPTIC_LAYOUT

NO_CT = ("not_ct", "no_slices", "no_series", "captures", "archive", "other_format")
"""The refusals of what a markups file cannot be meant for."""


def find_cases(source: Path, with_clicks: bool, output: Path, of_heads: bool = False) -> list[Case]:
    """Lists the cases of a folder tree or a table, and what the tree holds that is skipped. It reads no CT's voxels."""
    source = located(source)
    if not source.exists():
        raise InputError("not_found", path=str(source))
    cases = _from_tree(source, with_clicks, output) if source.is_dir() else read_manifest(source, with_clicks, of_heads)
    if all(case.is_skipped for case in cases):
        raise InputError("no_cases", path=str(source))
    return cases


def _from_tree(root: Path, with_clicks: bool, output: Path) -> list[Case]:
    other_batches = []

    def is_results(folder: Path) -> bool:
        if _is_same_folder(folder, output):
            return True
        if is_batch_folder(folder):
            other_batches.append(ScanSource(folder))
            return True
        return False

    cases, skipped = [], []
    for source in find_scans(root, is_results, everything=True):
        case = Case.under(root, source, source.label)
        if source.incidental:
            skipped.append(replace(case, refusal=source.refusal, is_skipped=True))
        elif _looks_like_labels(source.path) and is_label_map(source.path):
            skipped.append(replace(case, refusal=InputError("is_label_map"), is_skipped=True))
        elif _is_signed_copy(source.path):
            skipped.append(replace(case, refusal=InputError("is_signed_copy"), is_skipped=True))
        else:
            cases.append(replace(case, is_found=True))
    for source in other_batches:
        skipped.append(replace(Case.under(root, source, ""), refusal=InputError("is_batch"), is_skipped=True))
    if not with_clicks:
        return cases + skipped
    cases, used = _with_clicks(cases)
    for _, files in walk(root, lambda folder: _is_same_folder(folder, output) or is_batch_folder(folder)):
        for file in files:
            if file not in used and is_markups_file(file):
                unused = Case.under(root, ScanSource(file), "")
                skipped.append(replace(unused, refusal=InputError("unused_markups"), is_skipped=True))
    return cases + skipped


def _is_same_folder(folder: Path, resolved: Path) -> bool:
    """Resolving looks at every folder on the way, which takes minutes if it is done all through a deep tree."""
    return (folder.name.casefold() == resolved.name.casefold() or folder.is_symlink()) and folder.resolve() == resolved


def _looks_like_labels(path: Path) -> bool:
    """Goes by a file's name and header, since reading every CT's voxels would take as long as the batch."""
    if not is_image_file(path):
        return False
    try:
        return may_name_a_mask(stem(path)) or path.name.lower().endswith(".seg.nrrd") or _has_label_header(path)
    except (InputError, OSError):
        return False


def _has_label_header(path: Path) -> bool:
    header = read_image_header(path)
    return bool(header.segments) or header.dtype.itemsize == 1


def is_label_map(path: Path) -> bool:
    """Looks at a file's values, since ct_with_mask.nrrd may well be a CT."""
    if not is_image_file(path):
        return False
    try:
        is_segmentation = path.name.lower().endswith(".seg.nrrd") or read_image_header(path).segments
        return bool(is_segmentation) or label_maps.is_label_map(path)
    except (InputError, OSError):
        return False


def _is_signed_copy(path: Path) -> bool:
    """Looks inside, since anyone's archive may have such a name."""
    records = {layout.record for layout in (NODULE_LAYOUT, OPTIC_LAYOUT) if fnmatch(path.name, layout.archives)}
    if not records:
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return not records.isdisjoint(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def _with_clicks(cases: list[Case]) -> tuple[list[Case], set[Path]]:
    """Returns the cases with their clicks, and the files that those came from."""
    sources = [case.source for case in cases if case.source]
    scans_under: Counter[Path] = Counter()
    for source in sources:
        if not (source.refusal and source.refusal.kind in NO_CT):
            scans_under.update([source.path, *source.path.parents])
    holders = {holder for source in sources for holder in _holders(source.path, scans_under)}
    named_after_scans = {stem(holder) + suffix for holder in holders for suffix in SUFFIXES}
    clicked, used = [], set()
    for case, source in zip(cases, sources, strict=True):
        for file in [] if source.refusal else _markups_of(source.path, scans_under, named_after_scans):
            try:
                case = replace(case, clicks=(*case.clicks, *read_markups(file)))
            except InputError as refusal:
                if refusal.kind == "no_point_list":
                    continue
                case = replace(case, refusal=case.refusal or refusal)
            used.add(file)
        clicked.append(case)
    return clicked, used


def _holders(scan: Path, scans_under: Counter[Path]) -> list[Path]:
    """Lists a scan and, for a zipped one, the folders round it up to the archive, while they hold no other."""
    holders = [scan]
    while is_zipped(holders[-1]) and scans_under[holders[-1].parent] == 1:
        holders.append(holders[-1].parent)
    return holders


def _markups_of(scan: Path, scans_under: Counter[Path], named_after_scans: set[str]) -> list[Path]:
    """Returns the markups file beside a scan that has its name, or else those in a folder with no other scan."""
    holders = _holders(scan, scans_under)
    for holder in holders:
        for suffix in SUFFIXES:
            beside = holder.parent / (stem(holder) + suffix)
            if is_markups_file(beside):
                return [beside]
    for folder in (*holders, holders[-1].parent):
        if scans_under[folder] != 1 or not folder.is_dir():
            continue
        files = []
        for file in sorted(folder.iterdir()):
            if is_markups_file(file) and (folder == scan or file.name not in named_after_scans):
                files.append(file)
        if files:
            return files
    return []
