"""Opening a results folder in the scene, and saving a CT's worksheet as one."""

import contextlib
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from ctassist import nodule
from ctassist.batch.worklist import update_batch_of
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.dicom.read import reopen
from ctassist.io.results_folder import PRIOR, skipping_if_locked
from ctassist.io.source_file import Source
from ctassist.nodule import Assessment, ScanWorksheet
from ctassist.nodule.export.folder import refresh_results, require_new_results
from ctassist.nodule.export.prior_folder import find_prior_results, has_prior_changed
from ctassist.nodule.export.read_folder import (
    RECORD,
    holding_results,
    holds_only_dicom,
    holds_results,
    is_results_of,
    note_opened,
    read_source,
    results_folder,
)
from ctassist.nodule.export.report_files import ct_among, dicom_files_in, read_reports
from ctassist.nodule.follow_up.matches import has_same_grounds
from ctassist.nodule.review.copying import copy_worksheet, has_same_voxels, moved_mask
from ctassist.scan import Scan
from ctassist.scan.stack import orthogonal_scan, own_slices
from CTAssistLib.database import files_of_series
from CTAssistLib.dicom_plugin import load_ct, loaded_ct
from CTAssistLib.messages import describe_error
from CTAssistLib.sources import TOLERANCE_HU, dicom_files, dicom_source, source_of
from CTAssistLib.transforms import drop_rounding_transform
from CTAssistLib.volumes import add_scan, world_slices
from LungNoduleSegLib.worksheet import (
    LOADED_AS_PRIOR,
    SceneWorksheet,
    Volume,
    all_segmentations,
    find_segmentation,
    worksheet_of,
)


def open_results(folder: Path, ct: "Volume | Scan | Path | None") -> Volume:
    """Opens a folder like `open_alone`, and also the results that it was compared with, if their CT is at hand."""
    volume = open_alone(folder, ct)
    attach_prior(worksheet_of(volume), None)
    return volume


def attach_prior(worksheet: SceneWorksheet, ct: Volume | None) -> None:
    """Opens the prior's results that belong to a worksheet's folder, on `ct` or else on the CT that they name.

    Without them the comparison stands as it was stored.
    """
    folder = folder_of(worksheet)
    with contextlib.suppress(InputError):
        found = find_prior_results(folder) if folder and worksheet.prior() is None else None
        if found:
            prior = worksheet_of(open_prior(found, ct))
            prior.require_node().SetDisplayVisibility(False)
            worksheet.store_prior(prior)


def open_prior(folder: Path, ct: "Volume | Path | None") -> Volume:
    """Opens the last exam's folder. The rounds before it are opened too if one of them has changed since."""
    shown = [worksheet.volume for worksheet in _saved_worksheets() if folder_of(worksheet) == folder.resolve()]
    loaded = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    volume = open_alone(folder, ct)
    if volume not in loaded:
        volume.SetAttribute(LOADED_AS_PRIOR, "yes")
    if volume not in shown and has_prior_changed(folder):
        attach_prior(worksheet_of(volume), None)
    return volume


def open_alone(folder: Path, ct: "Volume | Scan | Path | None") -> Volume:
    """Puts a folder's nodules on their CT. Without `ct`, that is a loaded one, or the one that the folder names."""
    folder = folder.resolve()
    if ct is None:
        ct = _ct_of_reports(folder) if holds_only_dicom(folder) else _loaded_ct(folder) or _named_ct(folder)
    if isinstance(ct, Path | Scan):
        stored = _read(folder, read_scan(ct))
        worksheet = _new_worksheet(stored, folder.name)
    else:
        worksheet = worksheet_of(ct)
        if _has_open(worksheet, folder):
            return ct
        require_unread(worksheet)
        scan = engine_scan(worksheet)[0]
        if holds_results(folder) and not is_results_of(folder, scan) and (resampled := _resampled(scan)):
            return open_alone(folder, resampled)
        stored = _read(folder, scan)
    worksheet = put_into_scene(stored, worksheet)
    tie_to_folder(worksheet, folder)
    return worksheet.volume


def require_unread(worksheet: SceneWorksheet) -> None:
    if is_read(worksheet):
        raise InputError("ct_has_nodules")


def is_read(worksheet: SceneWorksheet) -> bool:
    """Tells whether a CT has work on it that opening other results would lose."""
    search, exam = worksheet.search(), worksheet.exam()
    return bool(worksheet.records() or exam.signature or exam.superseded or (search and search.has_decisions))


def put_into_scene(stored: ScanWorksheet, worksheet: SceneWorksheet) -> SceneWorksheet:
    """Copies results to a CT. Those of a tilted or uneven series' other form get a volume of those voxels."""
    if not _holds_voxels(worksheet, stored.scan):
        worksheet = _new_worksheet(stored, worksheet.volume.GetName())
    copy_worksheet(stored, worksheet)
    worksheet.remarks = stored.remarks
    worksheet.reserve_numbers(stored.last_number)
    for name, mask in stored.unlisted.items():
        worksheet.add_other_segment(name, moved_mask(mask, stored, worksheet))
    return worksheet


def _holds_voxels(worksheet: SceneWorksheet, scan: Scan) -> bool:
    """Tells whether the volume has the scan's voxels. Only those of a tilted or uneven series can differ."""
    if scan.dicom is None or not (scan.resampled or _is_irregular(scan)):
        return True
    hu = slicer.util.arrayFromVolume(worksheet.volume)
    return hu.shape == scan.hu.shape and np.allclose(hu[::4], scan.hu[::4], 0, TOLERANCE_HU)


def _is_irregular(scan: Scan) -> bool:
    return not scan.grid.is_orthogonal or scan.shifts_mm is not None


def _new_worksheet(stored: ScanWorksheet, name: str) -> SceneWorksheet:
    day = stored.identity.study_date
    return worksheet_of(add_scan(stored.scan, _("CT of {date}").format(date=day) if day else name))


def _read(folder: Path, scan: Scan) -> ScanWorksheet:
    """Reads a folder, whose exports first follow any edits that were made to its masks in another program."""
    with skipping_if_locked():
        refresh_results(folder, scan)
    return nodule.read_results(folder, scan)


def save_results(worksheet: SceneWorksheet, folder: Path | None) -> list[str]:
    """Writes a worksheet as a results folder: by default the one that it came from, and otherwise a new one.

    Its prior goes into prior/, unless that is saved as it is in a folder of its own.
    """
    folder = folder.resolve() if folder else folder_of(worksheet)
    if folder is None:
        raise InputError("which_folder")
    stored, source = _in_memory(worksheet)
    with holding_results(folder):
        if folder_of(worksheet) != folder:
            require_new_results(folder, overwrite=False)
        elif worksheet.opened_from != _stamp(folder):
            raise InputError("changed_since", path=str(folder))
        else:
            _take_over(stored, folder)
            source = None
        # Writing a prior brings the results that hold it up to date, which is no change by somebody else.
        later = [other for other in _saved_worksheets() if folder_of(other) in folder.parents]
        prior, remarks = worksheet.prior(), []
        if not _measure_alike(worksheet, stored):
            remarks.append(_("The folder has the sizes in the CT without its transform."))
        inner = inner_source = None
        if prior and worksheet.exam().comparison:
            try:
                inner, inner_source = _prior_to_write(worksheet, prior, stored, folder)
            except InputError as error:
                remarks.append(
                    _("The prior's own results were not saved. {problem}").format(problem=describe_error(error))
                )
        remarks += nodule.write_results(folder, stored, source=source, prior=inner, prior_source=inner_source)
        tie_to_folder(worksheet, folder)
        if prior and inner:
            worksheet.saved_prior = _stamp(folder / PRIOR)
            if folder_of(prior) in (None, folder / PRIOR):
                tie_to_folder(prior, folder / PRIOR)
        for other in later:
            tie_to_folder(other, folder_of(other) or folder)
    return remarks + update_batch_of(folder)


def _in_memory(worksheet: SceneWorksheet) -> tuple[ScanWorksheet, Source | None]:
    for key in worksheet.other_segments():
        if worksheet.mask(key).count:
            raise InputError("unknown_segment", name=worksheet.name(key))
    scan, source = engine_scan(worksheet)
    stored = ScanWorksheet(scan)
    copy_worksheet(worksheet, stored)
    stored.last_number = worksheet.next_number() - 1
    return stored, source


def _take_over(stored: ScanWorksheet, folder: Path) -> None:
    """Lets a worksheet replace the results that the scene has from this folder."""
    if holds_results(folder):
        earlier = nodule.read_results(folder, stored.scan)
        stored.deleted = earlier.deleted + len(earlier.records().keys() - stored.records().keys())
    note_opened(stored, folder)


def _prior_to_write(
    worksheet: SceneWorksheet, prior: SceneWorksheet, stored: ScanWorksheet, folder: Path
) -> tuple[ScanWorksheet | None, Source | None]:
    """Gives `stored` its prior, and returns that with its source if it has to be written to prior/."""
    copy, source = _in_memory(prior)
    comparison, home, inner = stored.exam().comparison, folder_of(prior), folder / PRIOR
    assert comparison
    # Slicer may hold the prior's voxels in another order than its files.
    stored.change_exam(comparison=replace(comparison, prior_key=copy.scan.content_key))
    if home and _has_open(prior, home) and (home == inner or not is_results_of(inner, copy.scan)):
        saved = nodule.read_results(home, copy.scan)
        if _say_the_same(saved.assessment(), copy.assessment()):
            stored.store_prior(saved)
            return None, None
    if _stamp(inner) in (prior.opened_from, worksheet.saved_prior) and is_results_of(inner, copy.scan):
        _take_over(copy, inner)
    else:
        require_new_results(inner, overwrite=True)
    stored.store_prior(copy)
    return copy, source or (read_source(home) if home else None)


def _say_the_same(one: Assessment, other: Assessment) -> bool:
    return (
        one.content_keys()[0] in other.content_keys()
        and (one.signature, one.superseded) == (other.signature, other.superseded)
        and has_same_grounds((one.amendment or one).follow_up, (other.amendment or other).follow_up)
    )


def _saved_worksheets() -> list[SceneWorksheet]:
    """Lists the worksheets whose folder is as they left it."""
    worksheets = [worksheet_of(volume) for volume, _node in all_segmentations()]
    return [
        worksheet
        for worksheet in worksheets
        if worksheet.opened_from and _has_open(worksheet, worksheet.opened_from[0])
    ]


def folder_of(worksheet: SceneWorksheet) -> Path | None:
    return worksheet.opened_from[0] if worksheet.opened_from else None


def tie_to_folder(worksheet: SceneWorksheet, folder: Path) -> None:
    """Notes where a worksheet is saved, and the state of that folder now."""
    worksheet.opened_from = _stamp(folder.resolve())


def _stamp(folder: Path) -> tuple[Path, object]:
    return folder, results_folder(folder).key()


def _has_open(worksheet: SceneWorksheet, folder: Path) -> bool:
    """Tells whether a worksheet shows a folder as it is now. The user may have deleted its segmentation since."""
    return worksheet.node is not None and worksheet.opened_from == _stamp(folder)


def _loaded_ct(folder: Path) -> Volume | None:
    """Finds the volume that has this folder open, or one without nodules that is the folder's CT."""
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        with contextlib.suppress(InputError):
            worksheet = worksheet_of(volume)
            if _has_open(worksheet, folder):
                return volume
            # The transform of a series is how Slicer holds it. Any other is the user's, for another purpose.
            is_free = not find_segmentation(volume) and (not volume.GetParentTransformNode() or dicom_files(volume))
            if is_free and is_results_of(folder, worksheet.ct.whole_scan()):
                return volume
    return None


def _ct_of_reports(folder: Path) -> "Volume | Scan":
    """Finds the CT of a folder's DICOM results in the scene or the database, or else among them."""
    series = {uid for report in read_reports(dicom_files_in(folder)) for uid in report.ct_series}
    known = [uid for uid in series if loaded_ct(uid)] or [uid for uid in series if files_of_series(uid)]
    return load_ct(known[0]) if len(known) == 1 else ct_among(folder)


def _named_ct(folder: Path) -> Scan:
    if not holds_results(folder):
        raise InputError("not_found", path=str(folder / RECORD))
    source = read_source(folder)
    if source is None or not source.path.exists():
        raise InputError("which_ct")
    return read_scan(source.path, source.series)


def engine_scan(worksheet: SceneWorksheet) -> tuple[Scan, Source | None]:
    """Gives the volume's voxels where its files put them, so that a folder also opens on those, and where they lie."""
    volume = worksheet.volume
    drop_rounding_transform(volume)
    own, source = replace(worksheet.ct.whole_scan(), grid=worksheet.ct.grid), source_of(volume)
    if dicom_files(volume):
        found = dicom_source(volume, range(len(own.hu)))
        return found if isinstance(found, Scan) else own_slices(found), source
    parent = volume.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        # If it keeps the slices flat, it is all that still tells where those of an uneven series lie.
        with contextlib.suppress(InputError):
            return own_slices(world_slices(volume, rigid_only=True)), None
    if source:
        with contextlib.suppress(InputError):
            read = read_scan(source.path)
            for scan in chain([read], read.other_forms()):
                if has_same_voxels(scan, own):
                    return scan, source
    return own, None


def _resampled(scan: Scan) -> Scan | None:
    """Gives a tilted or uneven CT as the command line reads it. Results from there need a volume of those voxels."""
    if not _is_irregular(scan):
        return None
    return read_scan(reopen(scan.dicom)) if scan.dicom else orthogonal_scan(scan.hu, scan.grid)


def _measure_alike(worksheet: SceneWorksheet, stored: ScanWorksheet) -> bool:
    """Tells whether the nodules measure the same in both. A transform that stretches the CT is not in its files."""
    ours_mm3, theirs_mm3 = (
        [finding.nodule.volume_mm3 for finding in each.assessment().entries] for each in (worksheet, stored)
    )
    return bool(np.allclose(ours_mm3, theirs_mm3, rtol=1e-3))
