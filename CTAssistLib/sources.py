"""Where a volume node came from: its DICOM files, an image file, or a network."""

import json
import os
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.files import modified
from ctassist.io.dicom.headers import instance_uid, parsing, read_header, text_of
from ctassist.io.dicom.identity import valid_values
from ctassist.io.dicom.read import open_files, series_naming
from ctassist.io.dicom.report_header import ReportHeader
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.images.files import awaits_set_up
from ctassist.io.read import upscaling_of_file
from ctassist.io.source_file import Source
from ctassist.io.zips import ZipPath, is_zipped, located
from ctassist.scan import Scan, Slices
from ctassist.scan.stack import stack_slices
from ctassist.scan.upscaling_mark import Upscaling
from ctassist.scan.watermark import read_watermark
from CTAssistLib.database import add_to_database, file_of_instance, instance_value
from CTAssistLib.nodes import Volume

UIDS_ATTRIBUTE = "DICOM.instanceUIDs"
FILES_ATTRIBUTE = "CTAssist.DicomFiles"
"""The files of a series that the DICOM database lacks: they lie in a zip archive or have no UIDs, or there is none."""
UPSCALING_ATTRIBUTE = "CTAssist.Upscaling"
UPSCALED_FROM_ROLE = "CTAssist.UpscaledFrom"
KEPT_IN_SCENE = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientAge", "PatientSex"),
    *("StudyDate", "AccessionNumber", "Modality", "SeriesNumber"),
)
# Slicer may round rescaled values.
TOLERANCE_HU = 1.01


def dicom_files(volume: Volume) -> list[Path]:
    """The volume's files in slice order; empty unless the DICOM database, or the volume itself, has every one."""
    files = list(_linked_files(volume))
    if files:
        return files
    for uid in _uids(volume):
        file = file_of_instance(uid)
        if file is None:
            return []
        files.append(file)
    return files


def dicom_slices(volume: Volume, used: Iterable[int]) -> Slices:
    """The volume's source, voxel for voxel. A changed copy can keep the UIDs, so `used` slices are compared."""
    source = dicom_source(volume, used)
    if isinstance(source, Scan):
        raise InputError("not_its_dicom")
    return source


def dicom_source(volume: Volume, used: Iterable[int]) -> Slices | Scan:
    """What a DICOM export of masks on the volume's voxels refers to.

    That is `dicom_slices`; or, for a tilted or uneven series that the engine has read, the scan that it resampled.
    """
    files, used = dicom_files(volume), list(used)
    if not files:
        raise InputError("no_dicom")
    slices, hu = open_files(files), slicer.util.arrayFromVolume(volume)
    if holds_slices(volume, slices, used):
        return slices
    if not slices.is_regular:
        resampled = stack_slices(slices)
        for scan in chain([resampled], resampled.other_forms()):
            if scan.hu.shape == hu.shape and np.allclose(scan.hu[used], hu[used], 0, TOLERANCE_HU):
                return scan
    raise InputError("not_its_dicom")


def holds_slices(volume: Volume, slices: Slices, used: Iterable[int]) -> bool:
    """Whether a volume has the shape of `slices`, and their values in those that are `used`."""
    hu = slicer.util.arrayFromVolume(volume)
    return slices.shape == hu.shape and all(np.allclose(slices.read(k), hu[k], 0, TOLERANCE_HU) for k in used)


def link_to_dicom(volume: Volume, files: list[Path]) -> None:
    """Ties a volume to the files that it was read from, as the DICOM module does."""
    uids = [instance_uid(file) for file in files]
    has_uids = len(set(uids) - {""}) == len(files)
    if has_uids:
        volume.SetAttribute(UIDS_ATTRIBUTE, " ".join(uids))
        if not is_zipped(files[0]) and not dicom_files(volume):
            add_to_database(files, copy=False)
    if is_zipped(files[0]) or not dicom_files(volume):
        names = [str(file.absolute()) for file in files]
        volume.SetAttribute(FILES_ATTRIBUTE, json.dumps({"format_version": 1, "files": names}))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    for keyword, value in valid_values(read_header(files[0]), KEPT_IN_SCENE).items():
        hierarchy.SetItemAttribute(item, f"DICOM.{keyword}", str(value))


def _linked_files(volume: Volume) -> tuple[Path, ...]:
    """The files in FILES_ATTRIBUTE, if they are still there."""
    files = _parsed_files(volume.GetAttribute(FILES_ATTRIBUTE) or "")
    try:
        return files if files and files[0].is_file() else ()
    except InputError:
        return ()


@lru_cache(maxsize=8)
def _parsed_files(text: str) -> tuple[Path, ...]:
    record = json.loads(text) if text else None
    return tuple(map(ZipPath, record["files"])) if record and record["format_version"] == 1 else ()


@lru_cache(maxsize=256)
def _file_value(file: Path, keyword: str, _modified: object) -> str:
    try:
        with parsing(file):
            return text_of(read_header(file), keyword)
    except InputError:
        return ""


def slice_thickness_mm(volume: Volume) -> float:
    """The DICOM Slice Thickness, or 0 if it is unknown."""
    try:
        return float(dicom_value(volume, "SliceThickness"))
    except ValueError:
        return 0.0


def dicom_value(volume: Volume | None, keyword: str, index: int = 0) -> str:
    """A DICOM attribute of one slice, or empty text. Where the database lacks the series, the scene may have it."""
    if volume is None:
        return ""
    uids, files = _uids(volume), _linked_files(volume)
    if files:
        value = _file_value(files[index], keyword, modified(files[index]))
    else:
        value = instance_value(uids[index], keyword) if uids else ""
    if value:
        return value
    # The hierarchy files patients by their ID alone, so it may hold another's details where this header has none.
    file = file_of_instance(uids[index]) if uids else None
    if file and file.exists():
        return ""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    while not value and item and item != hierarchy.GetSceneItemID():
        value = str(hierarchy.GetItemAttribute(item, f"DICOM.{keyword}"))
        item = hierarchy.GetItemParent(item)
    return value


def identity_of(volume: Volume | None) -> StudyInfo:
    return StudyInfo.read(partial(dicom_value, volume))


def report_header(volume: Volume) -> ReportHeader:
    return ReportHeader.read(partial(dicom_value, volume), len(_uids(volume)))


def describe_patient(volume: Volume) -> str:
    """The patient's name and ID, the study's date and the series' number, for the screen only."""
    info = identity_of(volume)
    name = " ".join(dicom_value(volume, "PatientName").partition("=")[0].replace("^", " ").split())
    parts = [name] if name else []
    if info.patient_id:
        parts.append(_("ID {id}").format(id=info.patient_id))
    if not parts:
        parts.append(_("No patient details"))
    if info.study_date:
        parts.append(info.study_date)
    if info.series_number:
        parts.append(_("series {number}").format(number=info.series_number))
    return " \N{MIDDLE DOT} ".join(parts)


def image_number(volume: Volume, slice_index: float) -> str:
    """A slice's Instance Number; empty unless each slice is a DICOM file."""
    slices = volume.GetImageData().GetDimensions()[2]
    if len(_uids(volume) or _linked_files(volume)) != slices:
        return ""
    return dicom_value(volume, "InstanceNumber", min(max(round(slice_index), 0), slices - 1))


def upscaling_of(volume: Volume) -> Upscaling | None:
    """The volume's upscaling mark: from the node, its DICOM header, its file or its voxels."""
    mark = _stated_upscaling(volume)
    image = volume.GetImageData()
    if mark is None and image and image.GetPointData().GetScalars() and image.GetNumberOfScalarComponents() == 1:
        return read_watermark(slicer.util.arrayFromVolume(volume))
    return mark


def _stated_upscaling(volume: Volume) -> Upscaling | None:
    noted = volume.GetAttribute(UPSCALING_ATTRIBUTE)
    if noted is not None:
        return Upscaling.parse(noted)
    file = file_of(volume)
    in_header = Upscaling.parse(dicom_value(volume, "DerivationDescription"))
    if in_header or file is None or awaits_set_up(file):
        return in_header
    return _upscaling_of_file(file, modified(file))


def _uids(volume: Volume) -> list[str]:
    return str(volume.GetAttribute(UIDS_ATTRIBUTE) or "").split()


def file_of(node: slicer.vtkMRMLStorableNode) -> Path | None:
    """The file that a node was loaded from or last saved to."""
    storage = node.GetStorageNode()
    return Path(storage.GetFullNameFromFileName()) if storage and storage.GetFileName() else None


def source_of(volume: Volume) -> Source | None:
    """Where a results folder can find the volume again: its DICOM series, or else its file."""
    files, file = dicom_files(volume), file_of(volume)
    if files:
        folder = located(os.path.commonpath({file.parent for file in files}))
        return Source(folder, series_naming(folder, files))
    return Source(file) if file else None


@lru_cache(maxsize=8)
def _upscaling_of_file(file: Path, _modified: object) -> Upscaling | None:
    return upscaling_of_file(file)


def acquired(volume: Volume) -> Volume:
    """The CT that a volume was upscaled from, if the scene has it, or else the volume."""
    return volume.GetNodeReference(UPSCALED_FROM_ROLE) or volume
