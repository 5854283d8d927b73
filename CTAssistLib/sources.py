"""Where a volume node came from: its DICOM files, or a network."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import slicer

from ctassist.errors import InputError
from ctassist.scan.dicom import open_files
from ctassist.scan.origin import Upscaling
from ctassist.scan.read import upscaling_of_file
from ctassist.scan.slices import Slices

UPSCALING_ATTRIBUTE = "CTAssist.Upscaling"
DERIVATION_DESCRIPTION, SLICE_THICKNESS = "0008,2111", "0018,0050"
# Slicer may round rescaled values.
TOLERANCE_HU = 1.01


def dicom_files(volume: slicer.vtkMRMLScalarVolumeNode) -> list[Path]:
    """In slice order; empty unless the DICOM module loaded the volume and its database still has every file."""
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    names = [slicer.dicomDatabase.fileForInstance(uid) for uid in uids]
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
        return float(_dicom_value(volume, SLICE_THICKNESS))
    except ValueError:
        return 0.0


def _dicom_value(volume: slicer.vtkMRMLScalarVolumeNode, tag: str) -> str:
    """Of the first slice; empty if there is none."""
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split(maxsplit=1)
    return str(slicer.dicomDatabase.instanceValue(uids[0], tag)) if uids else ""


def upscaling_of(volume: slicer.vtkMRMLScalarVolumeNode) -> Upscaling | None:
    """Slicer drops a file's mark on loading, so it is looked up there once and then kept on the node."""
    if volume.GetAttribute(UPSCALING_ATTRIBUTE) is None:
        storage = volume.GetStorageNode()
        if found := Upscaling.parse(_dicom_value(volume, DERIVATION_DESCRIPTION)):
            volume.SetAttribute(UPSCALING_ATTRIBUTE, str(found))
        elif storage and storage.GetFileName():
            found = upscaling_of_file(Path(storage.GetFullNameFromFileName()))
            volume.SetAttribute(UPSCALING_ATTRIBUTE, str(found or "no"))
    return Upscaling.parse(volume.GetAttribute(UPSCALING_ATTRIBUTE))


def keep_upscaling_marks() -> None:
    """Soon after loading, since saving a scene writes its volumes anew, without their files' marks."""
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        upscaling_of(volume)
