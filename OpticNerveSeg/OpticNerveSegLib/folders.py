"""Between a run in the scene and files: its DICOM series, and results folders."""

import contextlib
from dataclasses import replace
from pathlib import Path

import slicer

from ctassist import optic
from ctassist.batch.worklist import update_batch_of
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.results_folder import skipping_if_locked
from ctassist.optic import OpticContours
from ctassist.optic.export.folder import extended_set, withdraw_exports
from ctassist.optic.export.read_folder import folder_key, holds_contours, read_source, results_folder, stored_scan_key
from ctassist.scan import Scan
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.sources import dicom_files, dicom_source, source_of
from CTAssistLib.volumes import add_scan, local_grid
from OpticNerveSegLib import store

FOLDER_ATTRIBUTE, KEY_ATTRIBUTE = "CTAssist.Folder", "CTAssist.FolderKey"


def with_dicom(run: Segmentation) -> OpticContours:
    """Returns a run with the DICOM series that its CT was loaded from."""
    contours = store.read_run(run)
    used: set[int] = set()
    for named in contours.drawing.segments.values():
        used.update(range(named.mask.box[0].start, named.mask.box[0].stop))
    return replace(contours, source=dicom_source(store.ct_of(run), used))


def folder_of(run: Segmentation) -> Path | None:
    """Returns the results folder that a run was opened from, or last saved to."""
    text = run.GetAttribute(FOLDER_ATTRIBUTE)
    return Path(text) if text else None


def open_results(folder: Path, volume: Volume | None) -> Segmentation:
    if not holds_contours(folder):
        raise InputError("not_optic_results", path=str(folder))
    volume = volume or _loaded_ct(folder)
    scan = _untransformed_scan(volume) if volume else _linked_ct(folder)
    key, contours = folder_key(folder), optic.read_contours(folder, scan)
    run = store.add_run(
        volume or add_scan(scan.with_key(contours.scan.content_key), f"{folder.resolve().name} CT"), contours
    )
    _remember(run, folder, key)
    if not results_folder(folder).is_as_written():  # Its masks were edited in another program.
        with skipping_if_locked():
            _refresh(run, folder)
    return run


def _refresh(run: Segmentation, folder: Path) -> None:
    try:
        save_results(run, folder)
    except InputError:  # Saving it by hand says why.
        withdraw_exports(folder)


def save_results(run: Segmentation, folder: Path | None) -> list[str]:
    if folder is None:
        folder = folder_of(run)
        if folder is None or not folder.is_dir():
            raise InputError("not_found", path=str(folder or run.GetName()))
    opened_key = run.GetAttribute(KEY_ATTRIBUTE) if folder.resolve() == folder_of(run) else None
    contours = _without_transform(with_dicom(run) if dicom_files(store.ct_of(run)) else store.read_run(run), run)
    add_to = extended_set(folder) if opened_key else None
    new_source = None if opened_key else source_of(store.ct_of(run))
    remarks = optic.write_contours(folder, contours, add_to=add_to, source=new_source, opened_key=opened_key)
    _remember(run, folder, folder_key(folder))
    return remarks + update_batch_of(folder)


def write_copy(run: Segmentation, folder: Path) -> None:
    """Writes a run to a new folder, without DICOM objects. The run stays tied to the folder that it came from."""
    contours = _without_transform(store.read_run(run), run)
    optic.write_contours(folder, replace(contours, scan=replace(contours.scan, dicom=None), source=None))


def _without_transform(contours: OpticContours, run: Segmentation) -> OpticContours:
    """Takes off a linear transform, which the CT's files lack. Any other only places an uneven series' slices."""
    parent = store.ct_of(run).GetParentTransformNode()
    if parent and parent.IsTransformToWorldLinear():
        return replace(contours, scan=replace(contours.scan, grid=local_grid(store.ct_of(run))), slices=None)
    return contours


def _remember(run: Segmentation, folder: Path, key: str) -> None:
    run.SetAttribute(FOLDER_ATTRIBUTE, str(folder.resolve()))
    run.SetAttribute(KEY_ATTRIBUTE, key)


def _untransformed_scan(volume: Volume) -> Scan:
    grid = local_grid(volume)  # First, as it refuses a node without voxels.
    return Scan(slicer.util.arrayFromVolume(volume), grid)


def _loaded_ct(folder: Path) -> Volume | None:
    """Finds the volume with the very voxels that the results were made from."""
    key = stored_scan_key(folder)
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if key else ():
        with contextlib.suppress(InputError):
            if _untransformed_scan(volume).content_key == key:
                return volume
    return None


def _linked_ct(folder: Path) -> Scan:
    source = read_source(folder)
    if source is None or not source.path.exists():
        raise InputError("optic_ct_not_found", path=str(folder))
    return read_scan(source.path, source.series)
