"""Runs one case in the worker, or keeps its earlier results if they are current or someone has worked on them."""

import contextlib
import hashlib
import importlib
import json
import platform
from dataclasses import replace
from datetime import datetime
from importlib import metadata
from pathlib import Path

import numpy as np

import ctassist
from ctassist.batch.cohort.case import Case
from ctassist.batch.cohort.privacy import safe_message
from ctassist.batch.discovery import is_label_map
from ctassist.batch.jobs import optic_case
from ctassist.batch.jobs.catalogue import JOBS, CaseReader
from ctassist.batch.output import case_folder
from ctassist.batch.output.outcome import Outcome, Status
from ctassist.batch.output.record import BatchRecord
from ctassist.batch.reviewed import after_review
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.errors.system import as_refusal
from ctassist.files import remove
from ctassist.io import open_dicom, read_scan
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.images.files import read_image
from ctassist.io.results_folder import digest
from ctassist.optic.mr.read import read_mr
from ctassist.scan import Scan, Slices

PACKAGES = ("numpy", "scipy", "SimpleITK", "pydicom")
RUNTIMES = ("onnxruntime", "torch")
DAMAGED = ("not_found", "unreadable", "damaged_record", "not_optic_results")
"""The refusals which say that a case's results are lost."""
OLDER_WORK = "Kept as it was reviewed or edited, although its input, the settings or CTAssist have changed since."
OTHER_REGION = ("no_lungs", "no_orbits", "no_skull_base")
HEADER_ONLY = (".mhd", ".nhdr", ".hdr")

Input = Scan | Slices | Path
CaseRun = tuple[Outcome, Path | None]
"""An outcome, and the folder of its results if they are new."""


def new_record(settings: Settings) -> BatchRecord:
    """Describes a run. It loads the weights, so that unusable ones stop the batch before it starts."""
    versions = {"ctassist": ctassist.__version__, "python": platform.python_version()}
    for name in PACKAGES:  # Slicer builds some of them itself, without the metadata that pip writes.
        versions[name] = str(importlib.import_module(name).__version__)
    for name in RUNTIMES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    stored = {"job": settings.job, "weights": settings.weights.name if settings.weights else None}
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    return BatchRecord(versions, stored | _options(settings), JOBS[settings.job].weights_name(settings), started)


def run_case(case: Case, settings: Settings, output: Path) -> CaseRun:
    """Runs a case, unless its earlier results stay. A refusal becomes its outcome, but a full disk is raised."""
    series_uid = ""
    try:
        source = _open(case)
        if isinstance(source, Slices):
            series_uid = source.series_uid
        key = _key(case, source, settings)
        earlier = _earlier(case, source, settings, key, output / case_folder.CASES / case.id)
        if earlier:
            return replace(earlier, series_uid=series_uid), None
        return _run(case, source, settings, output, Outcome(case.id, Status.DONE, series_uid=series_uid, key=key))
    except Exception as error:
        refusal = as_refusal(error)
        if refusal and refusal.kind != "out_of_memory":
            raise InputError("disk_full", path=str(output)) from error
        if not refusal and not isinstance(error, InputError | OSError):
            raise
        if case.is_found and case.source and not refusal and is_label_map(case.source.path):
            return without_results(replace(case, is_skipped=True), InputError("is_label_map")), None
        case_reader = JOBS[settings.job].case_reader
        if case_reader:
            case_reader.withdraw_outdated(output / case_folder.CASES / case.id)
        return replace(without_results(case, refusal or error), series_uid=series_uid), None


def without_results(case: Case, error: Exception) -> Outcome:
    if case.is_skipped or (case.skips_other_regions and isinstance(error, InputError) and error.kind in OTHER_REGION):
        status = Status.SKIPPED
    elif isinstance(error, InputError) and error.kind != "out_of_memory":
        status = Status.REFUSED
    else:
        status = Status.FAILED
    return Outcome(case.id, status, safe_message(error, case))


def scan_of(case: Case) -> Scan:
    return read_scan(_open(case))


def current_key(case: Case, settings: Settings) -> str:
    """Returns the key that the case's outcome would have if it were run now."""
    return _key(case, _open(case), settings)


def _open(case: Case) -> Input:
    if case.refusal:
        raise case.refusal
    if case.scan:
        return case.scan
    source = case.source
    assert source is not None
    if source.files or source.refusal:
        return source.open()
    slices = open_dicom(source.path, source.series)
    if slices is None and source.path.is_dir():  # It is an archive with one image file.
        return read_scan(source.path)
    return slices or source.path


def _earlier(case: Case, source: Input, settings: Settings, key: str, folder: Path) -> Outcome | None:
    """Returns the outcome of the results in `folder`, if they are to stay."""
    if not folder.is_dir():
        return None
    stored, files = case_folder.read_outcome(folder), case_folder.digests(folder)
    if stored and stored.key == key and stored.files == files:
        return stored
    case_reader = JOBS[settings.job].case_reader
    if not case_reader or not case_folder.holds_work(files, stored):
        return None
    if stored and stored.series_uid and isinstance(source, Slices) and source.series_uid != stored.series_uid:
        raise InputError("work_on_other_ct")
    kept = _kept(case, read_scan(source), case_reader, stored or Outcome(case.id, Status.DONE), folder, settings.find)
    if kept is None:
        return None
    remarks = [kept.message, OLDER_WORK] if kept.key != key else [kept.message]
    return replace(kept, files=case_folder.digests(folder), message=" ".join(remarks).strip())


def _kept(case: Case, scan: Scan, case_reader: CaseReader, stored: Outcome, folder: Path, find: bool) -> Outcome | None:
    """Reads someone's work, whatever version, weights and settings made its draft. Returns None if it is lost."""
    try:
        case_reader.refresh(folder, scan)
        return after_review(stored, case_reader.measure(folder, scan), case_reader.is_signed(folder), case.clicks, find)
    except InputError as error:
        if as_refusal(error):
            raise
        if error.kind in DAMAGED:
            return None
        if error.kind == "other_ct":
            raise InputError("work_on_other_ct") from error
        raise InputError("work_unusable", problem=safe_message(error, case)) from error


def _run(case: Case, source: Input, settings: Settings, output: Path, known: Outcome) -> CaseRun:
    from ctassist.inference.device import describe_device

    partial = case_folder.new_partial(output)
    try:
        outcome = replace(
            JOBS[settings.job].run(case, source, settings, partial),
            series_uid=known.series_uid,
            key=known.key,
            clicks=case.clicks,
            device=describe_device(),
            files=case_folder.digests(partial),
        )
        case_folder.write_outcome(partial, outcome)
    except BaseException:
        remove(partial)
        raise
    return outcome, partial


def _options(settings: Settings) -> dict[str, object]:
    """Returns the job's options as batch.json holds them. A site's preferences stand there as a hash."""
    options = {name: getattr(settings, name) for name in JOBS[settings.job].options}
    if options.get("preferences"):
        options["preferences"] = hashlib.sha256(repr(settings.preferences).encode()).hexdigest()[:12]
    if "find" in options:
        options["finder_weights"] = settings.finder_weights.name if settings.finder_weights else None
        if not settings.find:  # batch.json names the search's options only if it is on.
            del options["find"], options["finder_weights"]
    return options


def _key(case: Case, source: Input, settings: Settings) -> str:
    """Hashes all that the results depend on. It takes contents, since a changed file can keep its size and date."""
    reference = _content(case.reference) if case.reference else None
    weights = JOBS[settings.job].weights_name(settings)
    parts = [_content(source), case.clicks, reference, _options(settings), weights, ctassist.__version__]
    if case.reference and settings.names:
        parts.append(sorted(settings.names.items()))
    if case.mr or case.chiasm_mm:
        mr = case.mr and read_mr(case.mr.path, case.mr.series)
        parts += [
            case.chiasm_mm,
            mr and (_content(mr), StudyInfo.of(mr).patient_id, optic_case.mr_weights_name(settings)),
        ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _content(source: Input) -> object:
    if isinstance(source, Slices):
        return [digest(file) for file in dict.fromkeys(source.files)], source.frames
    if isinstance(source, Scan):
        place = source.grid.origin_mm.round(4).tolist(), source.grid.steps_mm.round(6).tolist(), source.hu.shape
        history = str(source.gaps), str(source.upscaling), source.coarsest_mm(source.grid.box)
        return hashlib.sha256(np.ascontiguousarray(source.hu).data).hexdigest(), place, history
    if not source.is_file():
        raise InputError("not_found", path=str(source))
    if source.suffix.lower() in HEADER_ONLY:
        voxels, _ = read_image(source)
        return digest(source), hashlib.sha256(np.ascontiguousarray(voxels).data).hexdigest()
    return digest(source), source.name  # The name can carry the mark of an upscaled volume.
