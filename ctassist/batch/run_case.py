"""What a batch asks of its worker processes."""

import hashlib
import importlib
import json
import platform
import shutil
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import ctassist
from ctassist.batch import case_results, output_folder
from ctassist.batch.case import Case, Outcome, Settings
from ctassist.batch.privacy import safe_message
from ctassist.errors import InputError
from ctassist.files import DISK_FULL
from ctassist.inference.device import describe_device
from ctassist.io.dicom.headers import headers_of
from ctassist.io.read import open_dicom, open_image
from ctassist.nodule.segmentation import model as nodule_model
from ctassist.optic import model as optic_model
from ctassist.scan.scan import Scan
from ctassist.scan.slices import Slices
from ctassist.superres import model as superres_model
from ctassist.superres.mode import Mode

PACKAGES = ("torch", "numpy", "scipy", "SimpleITK", "pydicom", "highdicom")
NEARLY_FULL_BYTES = 2**20


def environment(settings: Settings) -> dict[str, object]:
    """Loads the model, so that unusable weights stop the batch before it starts."""
    weights = _weights_name(settings)
    versions = {"ctassist": ctassist.__version__, "python": platform.python_version(), **_versions()}
    named = asdict(settings) | {"weights": Path(settings.weights).name if settings.weights else None}
    return {"versions": versions, "settings": named, "weights": weights}


def run_case(case: Case, settings: Settings, output: Path) -> tuple[Outcome, Path | None]:
    """The outcome, and the folder of its new results. Raises only if the disk is full."""
    partial, series_uid = None, ""
    try:
        if case.refusal:
            raise case.refusal
        source = _open(case)
        if isinstance(source, Slices):
            series_uid = str(headers_of(source.files[:1], source.frames[:1])[0].get("SeriesInstanceUID") or "")
        key = _key(case, source, settings)
        earlier = output_folder.intact(output / output_folder.CASES / case.id)
        if earlier and earlier.key == key:
            return earlier, None
        partial = output_folder.new_partial(output)
        outcome = case_results.RUN[settings.job](case, source, settings, partial)
        outcome = replace(
            outcome, series_uid=series_uid, device=describe_device(), key=key, files=output_folder.digests(partial)
        )
        output_folder.seal(partial, outcome)
    except (InputError, OSError) as error:
        full = _is_disk_full(error, output)
        if partial:
            shutil.rmtree(partial, ignore_errors=True)
        if full:
            raise InputError("disk_full", path=str(output)) from error
        status = "refused" if isinstance(error, InputError) else "failed"
        return Outcome(case.id, status, safe_message(error, case.names), series_uid=series_uid), None
    return outcome, partial


def _is_disk_full(error: InputError | OSError, output: Path) -> bool:
    if isinstance(error, OSError):
        return error.errno in DISK_FULL
    return error.kind == "unwritable" and shutil.disk_usage(output).free < NEARLY_FULL_BYTES


def _open(case: Case) -> Scan | Slices | Path:
    source = case.source
    assert source is not None
    if isinstance(source, Scan):
        return source
    return source.open() if source.files or source.refusal else open_dicom(source.path, source.series) or source.path


def _weights_name(settings: Settings) -> str:
    if settings.job == "upscale":
        return superres_model.load_model(Mode(settings.scale, settings.through_plane), settings.weights_path).name
    return str((nodule_model if settings.job == "nodule" else optic_model).load_model(settings.weights_path).name)


@cache
def _versions() -> dict[str, str]:
    """Slicer builds some of them itself, without the metadata that pip writes."""
    return {name: str(importlib.import_module(name).__version__) for name in PACKAGES}


@cache
def _code_key() -> list[str]:
    """A checkout can change without its version doing so."""
    root = Path(ctassist.__file__).parent
    return [output_folder.digest(path) for path in sorted((*root.rglob("*.py"), *root.rglob("*.json")))]


def _key(case: Case, source: Scan | Slices | Path, settings: Settings) -> str:
    """From contents: a copy can change a file and keep its size and date, or the reverse."""
    reference = case.reference and _content(case.reference)
    what = [
        _content(source),
        case.clicks,
        reference,
        asdict(settings) | {"weights": _weights_name(settings)},
        _code_key(),
    ]
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()


def _content(source: Scan | Slices | Path) -> object:
    if isinstance(source, Slices):
        return [output_folder.digest(file) for file in dict.fromkeys(source.files)], source.frames
    if isinstance(source, Scan):
        place = source.grid.origin_mm.round(4).tolist(), source.grid.steps_mm.round(6).tolist(), source.hu.shape
        made = str(source.gaps), str(source.upscaling), source.coarsest_mm(source.grid.box)
        return hashlib.sha256(np.ascontiguousarray(source.hu).data).hexdigest(), place, made
    if not source.is_file():
        raise InputError("not_found", path=str(source))
    if source.suffix.lower() in (".mhd", ".nhdr", ".hdr"):  # The voxels are in another file.
        return output_folder.digest(source), sitk.Hash(open_image(source)[0])
    # The name can carry the mark of an upscaled volume.
    return output_folder.digest(source), source.name
