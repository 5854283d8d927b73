"""RT Structure Sets in Slicer: those that the DICOM database has for a CT, and opening ours again as a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from ctassist import optic
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.dicom.rtstruct_read import StructureSet
from ctassist.io.tree import ScanSource, find_scans
from ctassist.optic import OpticContours
from ctassist.optic.export.read_rtstruct import in_form, order_of, our_structure_sets
from ctassist.scan import Scan
from CTAssistLib.database import files_of_series, series_of_study
from CTAssistLib.nodes import Segmentation, Volume
from CTAssistLib.sources import dicom_files, dicom_source, dicom_value, upscaling_of
from CTAssistLib.volumes import add_scan
from OpticNerveSegLib import store


def sets_in_database(volume: Volume) -> list[StructureSet]:
    """Lists those that were drawn on a CT, the latest first."""
    sets = []
    for series in series_of_study(dicom_value(volume, "StudyInstanceUID"), "RTSTRUCT"):
        for file in files_of_series(series):
            try:
                sets.append(StructureSet.open(file))
            except InputError:  # The database only linked to it, and it has gone.
                continue
    return sorted((each for each in sets if each and _is_of(each, volume)), key=order_of, reverse=True)


def open_structure_set(
    source: Path | Sequence[Path], volume: Volume | None, with_others: bool = True
) -> tuple[Segmentation, list[str]]:
    """Opens the latest of our sets. Without `volume`, its CT is a loaded one, or in the database, or lies beside it.

    Returns the run, which is one that the scene had if that is the same, and remarks.
    """
    sets = our_structure_sets(source)
    volume = volume or next((each for structure_set in reversed(sets) for each in _loaded_cts(structure_set)), None)
    scan = _scan_of(volume) if volume else _read_ct(sets[-1])
    contours = optic.read_rtstruct([structure_set.path for structure_set in sets], scan)
    opened = next(structure_set for structure_set in reversed(sets) if volume is None or _is_of(structure_set, volume))
    # Results of the command line on a tilted or uneven series lie on its resampling, and so need that as a volume.
    alike = (each for each in (volume, *_loaded_cts(opened)) if each and _has_form_of(each, contours))
    volume = next(alike, None) or add_scan(in_form(scan, contours.scan.resampled), _name_of(volume, contours))

    remarks = list(contours.remarks)
    if any(each.has_ours and order_of(each) > order_of(opened) for each in sets_in_database(volume)):
        remarks.append(_("The DICOM database has a later structure set of CTAssist's for this CT."))
    for run in reversed(store.all_runs()):
        if store.ct_of(run) is volume and store.fingerprint(store.read_run(run)) == store.fingerprint(contours):
            return run, remarks
    return store.add_run(volume, contours if with_others else replace(contours, others=())), remarks


def _is_of(structure_set: StructureSet, volume: Volume) -> bool:
    return structure_set.is_of(dicom_value(volume, "SeriesInstanceUID"), dicom_value(volume, "FrameOfReferenceUID"))


def _loaded_cts(structure_set: StructureSet) -> list[Volume]:
    volumes = [each for each in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if each.GetImageData()]
    return [each for each in volumes if dicom_files(each) and _is_of(structure_set, each) and not upscaling_of(each)]


def _scan_of(volume: Volume) -> Scan:
    """The volume's series, as the engine reads it. Its voxels are the scene's, once some have been compared."""
    hu = slicer.util.arrayFromVolume(volume)
    source = dicom_source(volume, _some_slices(volume))
    return source if isinstance(source, Scan) else read_scan(replace(source, read=hu.__getitem__))


def _has_form_of(volume: Volume, contours: OpticContours) -> bool:
    try:
        return isinstance(dicom_source(volume, _some_slices(volume)), Scan) == contours.scan.resampled
    except InputError:  # It is a changed copy that has kept the UIDs.
        return False


def _some_slices(volume: Volume) -> set[int]:
    count = volume.GetImageData().GetDimensions()[2]
    return {0, count // 2, count - 1}


def _read_ct(structure_set: StructureSet) -> Scan:
    for uid in structure_set.series_uids:
        if files := files_of_series(uid):
            return read_scan(ScanSource(files[0].parent, files).open())
    for source in find_scans(structure_set.path.parent):
        if structure_set.is_of(source.series_uid, source.frame_uid):
            return read_scan(source.open())
    raise InputError("optic_ct_not_found", path=str(structure_set.path))


def _name_of(loaded: Volume | None, contours: OpticContours) -> str:
    name = loaded.GetName() if loaded else _("CT")
    return str(_("{ct} resampled").format(ct=name) if contours.scan.resampled else name)
