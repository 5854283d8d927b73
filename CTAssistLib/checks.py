"""Refusing a volume that Slicer has loaded, for the reasons that `read_scan` would refuse its file.

Slicer gives no warning of its own: it guesses a missing geometry, ignores units, and reads NaN as 0.
"""

import json
from pathlib import Path

import numpy as np
import slicer

from ctassist.errors import MESSAGES, InputError
from ctassist.files import modified
from ctassist.io.dicom.read import open_files, require_ct_header
from ctassist.io.images.files import awaits_set_up
from ctassist.io.read import require_intact_file, require_loaded_as_stated
from ctassist.scan import Grid
from ctassist.scan.hounsfield import require_hounsfield
from CTAssistLib.nodes import Volume
from CTAssistLib.sources import (
    UIDS_ATTRIBUTE,
    UPSCALING_ATTRIBUTE,
    dicom_files,
    file_of,
    holds_slices,
    upscaling_of,
)

FILE_CHECK_ATTRIBUTE = "CTAssist.FileCheck"
FORMAT_VERSION = 1
MISPLACED_MM = 0.5

_passed: set[tuple[int, int, bool]] = set()
"""For each sound volume: when it and its voxels were last modified, which VTK makes unique, and if it had a parent."""
_intact: set[tuple[Path, object]] = set()
"""The files that were read through, and when each had last changed."""
_unchecked: dict[Volume, Path] = {}
"""The files that volumes were loaded from, where checking them has to wait for set-up."""


def require_ct(volume: Volume) -> None:
    """Refuses a volume that is no CT in Hounsfield units, or whose voxels Slicer has put in the wrong place."""
    key = (volume.GetMTime(), volume.GetImageData().GetMTime(), volume.GetParentTransformNode() is not None)
    if key in _passed:
        return
    if volume.GetAttribute(UIDS_ATTRIBUTE):
        _require_sound_series(volume)
    else:
        refusal = _file_refusal(volume)
        if refusal:
            raise refusal
    require_undamaged(volume)  # A scene's file may have been damaged since it was noted as sound.
    if not Grid(volume.GetImageData().GetDimensions(), np.zeros(3), np.diag(volume.GetSpacing())).is_plausible:
        raise InputError("implausible_volume")
    require_hounsfield(slicer.util.arrayFromVolume(volume))
    _passed.add(key)


def require_undamaged(node: slicer.vtkMRMLStorableNode) -> None:
    """Refuses a volume or segmentation whose file is cut short or fails its checksum. Each file is read once."""
    file = file_of(node)
    if file and (file, modified(file)) not in _intact:
        require_intact_file(file)
        _intact.add((file, modified(file)))


def note_loaded_volumes() -> None:
    """Copies onto each volume node what only its file tells, since saving writes the file anew without that."""
    if slicer.mrmlScene.IsBatchProcessing():
        return
    for removed in [volume for volume in _unchecked if volume.GetScene() is None]:
        del _unchecked[removed]
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if volume.GetClassName() != "vtkMRMLScalarVolumeNode" or volume.GetImageData() is None:
            continue
        file = _loaded_from(volume)
        if file and awaits_set_up(file):
            _unchecked[volume] = file
            continue
        if volume.GetAttribute(UPSCALING_ATTRIBUTE) is None:
            mark = upscaling_of(volume)
            if mark or file_of(volume):
                volume.SetAttribute(UPSCALING_ATTRIBUTE, str(mark or "no"))
        if volume.GetAttribute(FILE_CHECK_ATTRIBUTE) is None and not volume.GetAttribute(UIDS_ATTRIBUTE):
            volume.SetAttribute(FILE_CHECK_ATTRIBUTE, _saved(_file_refusal(volume)))
        _unchecked.pop(volume, None)


def _loaded_from(volume: Volume) -> Path | None:
    return _unchecked.get(volume) or file_of(volume)


def _file_refusal(volume: Volume) -> InputError | None:
    """Why the file that a volume was loaded from is refused, if it is."""
    noted, file = volume.GetAttribute(FILE_CHECK_ATTRIBUTE), _loaded_from(volume)
    if noted:
        return _loaded(noted, volume.GetName())
    if file and file.is_file():
        try:
            require_loaded_as_stated(file)
        except InputError as refusal:
            return refusal
        _intact.add((file, modified(file)))
    return None


def _saved(refusal: InputError | None) -> str:
    record: dict[str, object] = {"format_version": FORMAT_VERSION, "refusal": None}
    if refusal:
        values = dict(refusal.values)
        if "path" in values:  # A scene may be passed on, and a folder's name may be a patient's.
            values["path"] = Path(str(values["path"])).name
        record |= {"refusal": refusal.kind, "values": values}
    return json.dumps(record, default=str)


def _loaded(text: str, name: str) -> InputError | None:
    record = json.loads(text)
    if record["format_version"] > FORMAT_VERSION or record["refusal"] not in (None, *MESSAGES):
        return InputError("newer_format", path=name)
    return InputError(record["refusal"], **record["values"]) if record["refusal"] else None


def _require_sound_series(volume: Volume) -> None:
    """Checks a volume from the DICOM module against its files, if the database still has them."""
    files = dicom_files(volume)
    if not files or not all(file.is_file() for file in files):
        return
    require_ct_header(files[0])
    # Slicer shears a tilted series' grid, and corrects an uneven one with a transform unless a setting says not to.
    if volume.GetParentTransformNode() is not None:
        return
    slices = open_files(files)
    if slices.is_regular or not holds_slices(volume, slices, {slices.shape[0] // 2, slices.shape[0] - 1}):
        return
    matrix = np.zeros((3, 3))
    volume.GetIJKToRASDirections(matrix)
    steps_mm = (matrix * volume.GetSpacing()).T[::-1]
    shown_mm = np.outer(np.arange(slices.shape[0]), steps_mm[0])
    true_mm = slices.positions_mm - slices.positions_mm[0]
    offsets_mm = _along_slice(shown_mm, steps_mm[1:]) - _along_slice(true_mm, slices.pixel_steps_mm)
    if np.abs(offsets_mm).max() > MISPLACED_MM:
        raise InputError("not_regularised")


def _along_slice(vectors_mm: np.ndarray, pixel_steps_mm: np.ndarray) -> np.ndarray:
    """Vectors along a slice's columns, rows and normal, in which a hardened rigid transform changes nothing."""
    directions = pixel_steps_mm / np.linalg.norm(pixel_steps_mm, axis=1, keepdims=True)
    return vectors_mm @ np.vstack([directions, np.cross(*directions)]).T
