"""Writing a results folder. Only the masks and optic.json are read again; the other files are made from them."""

import shutil
from dataclasses import replace
from pathlib import Path

import pydicom

from ctassist.errors import InputError
from ctassist.io.picture import NOTICE, write_picture
from ctassist.io.results_folder import NewResults, ends_of
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.io.source_file import Source
from ctassist.io.table import write_csv
from ctassist.optic.export.picture import optic_picture
from ctassist.optic.export.read_folder import (
    COMBINED_MASK,
    LAYOUT,
    MASKS,
    MODELLED,
    PICTURE,
    PRVS,
    RTSTRUCT,
    SEG,
    TABLE,
    read_contours,
    results_folder,
    results_state_of,
    stored_grid,
)
from ctassist.optic.export.table import optic_rows
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.segments import added_segment, organ_segment, prv_segment
from ctassist.optic.structures import FIRST_FREE_LABEL, Structure
from ctassist.scan import Grid, Scan
from ctassist.scan.segment import Segment

EARLIER_RTSTRUCT = "rtstruct-before-review.dcm"
OUTPUTS = LAYOUT.names
CANNOT_REFER = ("missing_attribute", "nothing_to_export")
"""These refusals leave out one DICOM object, and stop nothing else."""


def require_replaceable_contours(folder: Path, overwrite: bool = True, opened_key: str | None = None) -> None:
    """Refuses a folder that holds another program's files, or contours that somebody edited or reviewed.

    Those may be replaced only by whoever opened them, which `opened_key` shows: their `folder_key` at that time.
    """
    results_folder(folder).require_replaceable(overwrite, opened_key)


def write_contours(
    folder: Path,
    contours: OpticContours,
    *,
    add_to: Path | None = None,
    source: Source | None = None,
    opened_key: str | None = None,
) -> list[str]:
    """Writes a results folder, as a whole or not at all. Files that are not results stay.

    Args:
        folder: It may hold earlier results, as `require_replaceable_contours` allows.
        contours: Their PRVs are written too.
        add_to: A structure set to extend a copy of, in place of writing a new one.
        source: Where the CT is, so that the folder can be opened with it.
        opened_key: When saving back, the `folder_key` from when the folder was opened.

    Returns:
        Remarks for the user.
    """
    results = results_folder(folder)
    if opened_key and results.scan_key() not in (None, contours.scan.content_key):
        raise InputError("other_ct", path=str(folder))
    if opened_key and results.has_had(RTSTRUCT) and not (contours.source or contours.scan.dicom):
        raise InputError("no_dicom")  # Its structure set could not be written anew, and would be lost.
    if add_to and add_to.resolve() == (folder / RTSTRUCT).resolve():
        raise InputError("overwrites_input", path=str(add_to))
    contours = contours.with_prvs_updated()
    # Slicer may have moved the CT since it opened the folder.
    grid = (stored_grid(folder) if opened_key else None) or contours.scan.grid
    organs, holes = _organs(contours)

    def write_files(new: Path) -> list[str]:
        remarks = _write_dicom(new, contours, add_to)
        if opened_key and not add_to and _extends_another(folder / RTSTRUCT):
            shutil.copyfile(folder / RTSTRUCT, new / EARLIER_RTSTRUCT)
            remarks.append(f"The structure set that was extended is gone. Its copy is kept as {EARLIER_RTSTRUCT}.")
        _write_masks(new, contours, organs, grid)
        write_csv(new / TABLE, optic_rows(contours))
        write_picture(new / PICTURE, optic_picture(contours, NOTICE))
        return remarks

    record = contours.record.saved() | {
        "scan": contours.scan.content_key,
        "grid": {"shape": grid.shape, "origin_mm": grid.origin_mm.tolist(), "steps_mm": grid.steps_mm.tolist()},
        "holes": holes,
        "empty": _names_of_empty(contours),
        "state": contours.state,
    }
    made_from = (*ends_of(contours.source or contours.scan), *([add_to] if add_to else []))
    contents = NewResults(record, results_state_of(contours.state), write_files, source, opened_key, made_from)
    with results.changing() as change:
        change.write(results, contents)
    return change.remarks


def refresh_contours(folder: Path, scan: Scan) -> list[str]:
    """Makes a folder's exports anew if its masks were edited in another program. Returns remarks.

    Exports that cannot be made, as when a segment has a name that DICOM forbids, are withdrawn.
    """
    results = results_folder(folder)
    if not results.holds_results() or results.is_as_written():
        return []
    with results.holding():
        key, contours = results.key(), read_contours(folder, scan)
        try:
            return write_contours(folder, contours, add_to=extended_set(folder), opened_key=key)
        except InputError:
            return withdraw_exports(folder)


def withdraw_exports(folder: Path) -> list[str]:
    """Takes out a folder's exports. Returns remarks."""
    results = results_folder(folder)
    with results.changing() as change:
        change.withdraw(results)
    return change.remarks


def extended_set(folder: Path) -> Path | None:
    """Returns the structure set that the folder's is an extended copy of, if that is still there."""
    source = results_folder(folder).source()
    return source.add_to if source and source.add_to and source.add_to.is_file() else None


def _extends_another(path: Path) -> bool:
    keyword = "PredecessorStructureSetSequence"
    return path.is_file() and keyword in pydicom.dcmread(path, specific_tags=[keyword])


def _write_dicom(folder: Path, contours: OpticContours, add_to: Path | None) -> list[str]:
    if not (contours.source or contours.scan.dicom or add_to):
        return [f"No RTSTRUCT: {InputError('no_dicom')}"]
    remarks = []
    try:
        used = contours.write_rtstruct(folder / RTSTRUCT, add_to=add_to)
        for wanted, name in zip(contours.export_names(), used, strict=True):
            if name != wanted:
                remarks.append(f"The structure set already has {wanted}; the new one is {name}.")
    except InputError as error:
        if add_to or error.kind not in CANNOT_REFER:
            raise
        remarks.append(f"No RTSTRUCT: {error}")
    try:
        contours.write_seg(folder / SEG)
    except InputError as error:
        if error.kind not in CANNOT_REFER:
            raise
        remarks.append(f"No DICOM SEG: {error}")
    return remarks


def _organs(contours: OpticContours) -> tuple[dict[Structure, Segment], dict[str, str]]:
    """Returns the organs' segments, and which organ each lens was cut out of. That keeps the file a plain label map."""
    organs, holes = {}, {}
    for contour in contours.structures:
        if contour.mask.count:
            organs[contour.structure] = organ_segment(contour)
    for inner, segment in organs.items():
        for outer in organs:
            if outer.name in inner.touches and 0 < organs[outer].mask.shared_with(segment.mask) == segment.mask.count:
                organs[outer] = replace(organs[outer], mask=organs[outer].mask - segment.mask)
                holes[inner.name] = outer.name
    return organs, holes


def _names_of_empty(contours: OpticContours) -> dict[str, dict[str, object]]:
    """The names and colours of what contouring left empty, and of its PRVs. No mask's file has them."""
    looks: dict[str, dict[str, object]] = {}
    for contour in (contour for contour in contours.with_union if contour.missing):
        prv = contours.drawing.prvs.get(contour.structure.name)
        looks[contour.structure.name] = {"name": contour.name, "colour": contour.colour, "prv_name": prv and prv.name}
    return looks


def _write_masks(folder: Path, contours: OpticContours, organs: dict[Structure, Segment], grid: Grid) -> None:
    modelled = {}
    for contour in contours.structures:
        if contour.modelled.count:
            modelled[contour.structure] = replace(organs[contour.structure], mask=contour.modelled)
    added = {key: added_segment(named) for key, named in contours.added.items() if named.mask.count}
    labelled: dict[int, Segment] = {structure.label: segment for structure, segment in organs.items()}
    labelled |= dict(enumerate(added.values(), FIRST_FREE_LABEL))
    write_seg_nrrd(folder / MASKS, grid, labelled, [*(structure.name for structure in organs), *added])
    if modelled:
        labelled = {structure.label: segment for structure, segment in modelled.items()}
        write_seg_nrrd(folder / MODELLED, grid, labelled, [structure.name for structure in modelled])
    # PRVs overlap, so each has its own file.
    for name, prv in contours.prvs.items():
        write_seg_nrrd(folder / PRVS[name], grid, {1: replace(prv_segment(prv), name=prv.name.strip())}, [prv.key])
    if contours.combined and contours.combined.mask.count:
        write_seg_nrrd(
            folder / COMBINED_MASK, grid, {1: organ_segment(contours.combined)}, [contours.combined.structure.name]
        )
