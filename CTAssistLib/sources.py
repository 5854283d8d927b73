"""Where a volume node came from: its DICOM files, or a network."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import slicer
from pydicom.tag import Tag

from ctassist.errors import InputError
from ctassist.io.dicom.read import open_files
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.read import upscaling_of_file
from ctassist.scan.slices import Slices
from ctassist.scan.upscaling_mark import Upscaling

UPSCALING_ATTRIBUTE = "CTAssist.Upscaling"
# Slicer may round rescaled values.
TOLERANCE_HU = 1.01


def dicom_files(volume: slicer.vtkMRMLScalarVolumeNode) -> list[Path]:
    """In slice order; empty unless the DICOM module loaded the volume and its database still has every file."""
    names = [slicer.dicomDatabase.fileForInstance(uid) for uid in _uids(volume)]
    return [Path(name) for name in names] if all(names) else []


def dicom_slices(volume: slicer.vtkMRMLScalarVolumeNode, used: Iterable[int]) -> Slices:
    """The volume's source, voxel for voxel. A changed copy can keep the UIDs, so `used` slices are compared."""
    files = dicom_files(volume)
    if not files:
        raise InputError("no_dicom")
    slices, hu = open_files(files), slicer.util.arrayFromVolume(volume)
    if slices.shape != hu.shape or not all(np.allclose(slices.read(k), hu[k], 0, TOLERANCE_HU) for k in used):
        raise InputError("not_its_dicom")
    return slices


def slice_thickness_mm(volume: slicer.vtkMRMLScalarVolumeNode) -> float:
    """0 if unknown."""
    try:
        return float(dicom_value(volume, "SliceThickness"))
    except ValueError:
        return 0.0


def dicom_value(volume: slicer.vtkMRMLScalarVolumeNode | None, keyword: str, index: int = 0) -> str:
    """Of one slice; empty if there is none. A scene keeps some values, for where the database lacks the series."""
    if volume is None:
        return ""
    uids, tag = _uids(volume), Tag(keyword)
    if uids and (value := slicer.dicomDatabase.instanceValue(uids[index], f"{tag.group:04X},{tag.element:04X}")):
        return str(value)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    while item and not hierarchy.GetItemAttribute(item, f"DICOM.{keyword}"):
        item = hierarchy.GetItemParent(item) if item != hierarchy.GetSceneItemID() else 0
    return str(hierarchy.GetItemAttribute(item, f"DICOM.{keyword}")) if item else ""


def identity_of(volume: slicer.vtkMRMLScalarVolumeNode | None) -> StudyInfo:
    return StudyInfo.read(partial(dicom_value, volume))


def image_number(volume: slicer.vtkMRMLScalarVolumeNode, slice_index: float) -> str:
    """Empty unless each slice is a DICOM file."""
    slices = volume.GetImageData().GetDimensions()[2]
    index = min(max(round(slice_index), 0), slices - 1)
    return dicom_value(volume, "InstanceNumber", index) if len(_uids(volume)) == slices else ""


def _uids(volume: slicer.vtkMRMLScalarVolumeNode) -> list[str]:
    return str(volume.GetAttribute("DICOM.instanceUIDs") or "").split()


def upscaling_of(volume: slicer.vtkMRMLScalarVolumeNode) -> Upscaling | None:
    """Slicer drops a file's mark on loading, so it is looked up there once and then kept on the node."""
    if volume.GetAttribute(UPSCALING_ATTRIBUTE) is None:
        storage = volume.GetStorageNode()
        if found := Upscaling.parse(dicom_value(volume, "DerivationDescription")):
            volume.SetAttribute(UPSCALING_ATTRIBUTE, str(found))
        elif storage and storage.GetFileName():
            found = upscaling_of_file(Path(storage.GetFullNameFromFileName()))
            volume.SetAttribute(UPSCALING_ATTRIBUTE, str(found or "no"))
    return Upscaling.parse(volume.GetAttribute(UPSCALING_ATTRIBUTE))


def keep_upscaling_marks() -> None:
    """Soon after loading, since saving a scene writes its volumes anew, without their files' marks."""
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        upscaling_of(volume)
