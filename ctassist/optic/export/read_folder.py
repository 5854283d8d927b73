"""Opening a results folder again. See docs/reference/formats.md."""

import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ctassist.errors import InputError
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.io.results_folder import FolderLayout, ResultsFolder, ResultsState, digest
from ctassist.io.source_file import Source
from ctassist.optic.export.read_rtstruct import read_rtstruct
from ctassist.optic.review.checked import State
from ctassist.optic.review.drawing import Drawing, Drawn, drawn_anew
from ctassist.optic.review.names import prv_name
from ctassist.optic.review.optic_contours import OpticContours
from ctassist.optic.review.prv import layout_of, margin_of
from ctassist.optic.review.record import FORMAT, OpticRecord, PrvRecord, StructureRecord
from ctassist.optic.structures import BY_NAME, COMBINED, EXPORTABLE, GREY, PATHWAY, Structure, structures_by_id
from ctassist.records import Json
from ctassist.scan import Grid, Mask, Scan

MASKS, TABLE, RECORD = "optic.seg.nrrd", "optic.csv", "optic.json"
MODELLED, SOURCE = "optic-modelled.seg.nrrd", "confidential-optic-source.json"
PRVS = {name: f"{name}-prv.seg.nrrd" for name in EXPORTABLE}
COMBINED_MASK = f"{COMBINED.name}.seg.nrrd"
PICTURE, RTSTRUCT, SEG = "optic.png", "rtstruct.dcm", "optic-seg.dcm"
SAVED_BY_SLICER = b"Segmentation_ConversionParameters"


def results_folder(folder: Path) -> ResultsFolder:
    return ResultsFolder(Path(folder), LAYOUT)


def read_source(folder: Path) -> Source | None:
    """Returns where a folder's CT was, if the folder says."""
    return results_folder(folder).source()


def holds_contours(folder: Path) -> bool:
    return bool(results_folder(folder).files([MASKS]))


def is_results_folder(folder: Path) -> bool:
    """Tells whether it is one, whole or damaged."""
    return Path(folder).is_dir() and bool(results_folder(folder).files([MASKS, RECORD, TABLE]))


def stored_structures(folder: Path) -> dict[str, Structure]:
    """Returns the structures that were contoured, by their segments' IDs. Any other segment is a user's own."""
    if results_folder(folder).record() is None:  # Release 0.2.0 drew nothing else.
        return structures_by_id(structure.name for structure in PATHWAY)
    return structures_by_id(OpticRecord.from_json((folder / RECORD).read_bytes(), str(folder / RECORD)).structures)


def read_contours(folder: str | os.PathLike[str], scan: Scan) -> OpticContours:
    """Opens a results folder on its CT. The masks count as they are now, with any edits.

    A structure set, or a folder that holds no results but such sets, is opened by `read_rtstruct`.
    Raises an `InputError` of kind `other_ct` if the results are of another scan.
    """
    folder = Path(folder)
    if not is_results_folder(folder):
        return read_rtstruct(folder, scan)
    earliest = scan.unresampled.content_key if scan.unresampled else None  # Release 0.2.0 stored no key.
    scan = scan.with_key(stored_scan_key(folder) or earliest)
    _require_results_of(folder, scan)
    saved = results_folder(folder).record()
    if saved is None:
        return OpticContours(scan, *_read_without_record(folder, scan.grid))
    record = OpticRecord.from_json((folder / RECORD).read_bytes(), str(folder / RECORD))
    drawing = _read_masks(folder, stored_grid(folder) or scan.grid)
    segments, prvs = dict(drawing.segments), dict(drawing.prvs)
    added = {key: named.name for key, named in segments.items() if key not in record.structures}
    vacant = [name for name in record.structures if name not in segments or not segments[name].mask.count]
    for name, key in drawn_anew(added, vacant).items():
        segments[name] = segments.pop(key)
    with results_folder(folder).refusing_damage():
        for name, looks in saved.get("empty", {}).items():
            empty = Drawn(looks["name"], tuple(looks["colour"]), Mask.empty())
            if name in record.structures:
                segments.setdefault(name, empty)
            if looks["prv_name"]:
                prvs.setdefault(name, replace(empty, name=looks["prv_name"]))
        for inner, outer in saved["holes"].items():
            if outer not in segments:
                continue
            whole = Mask.union(segments[name].mask for name in (outer, inner) if name in segments)
            if whole.count and not _has_written_masks(folder, saved):  # What was erased of a lens is still eye.
                whole = Mask.of(ndimage.binary_fill_holes(whole.voxels, axes=(1, 2)), whole.start)
            segments[outer] = replace(segments[outer], mask=whole)
    for name, saved_prv in record.prvs.items():
        # An empty organ's PRV has no file. Any other was deleted by the user, and stays so.
        if name not in prvs and saved_prv.shape_key == Mask.empty().shape_key:
            prvs[name] = Drawn(prv_name(name, saved_prv.margin_mm), EXPORTABLE[name].colour, Mask.empty())
    return OpticContours(scan, record, replace(drawing, segments=segments, prvs=prvs)).fitted()


def _require_results_of(folder: Path, scan: Scan) -> None:
    """Refuses unless the folder holds contours of this scan."""
    if not holds_contours(folder):
        raise InputError("not_optic_results", path=str(folder))
    if stored_scan_key(folder):
        matches = stored_scan_key(folder) == scan.content_key
    else:
        # Only the grids can be compared, and Slicer may have cropped the masks on saving them.
        masks = read_image_header(folder / MASKS).grid
        corners = scan.grid.to_index(masks.to_ras(np.array([(0, 0, 0), np.subtract(masks.shape, 1)])))
        matches = np.allclose(corners, np.rint(corners), atol=0.01) and all(map(scan.grid.contains, corners))
    if not matches:
        raise InputError("other_ct", path=str(folder))


def folder_state(folder: Path) -> State:
    """Tells, without the CT, whether somebody edited or reviewed a folder's contours. An empty folder is automatic."""
    state = results_folder(folder).state() if holds_contours(folder) else ResultsState.DRAFT
    return State.AUTOMATIC if state is ResultsState.DRAFT else State(state)


def folder_key(folder: Path) -> str:
    """Returns a key that changes whenever a folder's masks or reviews do."""
    return results_folder(folder).key()


def stored_scan_key(folder: Path) -> str | None:
    """Returns `Scan.content_key` of the folder's CT. Release 0.2.0 stored none."""
    return results_folder(folder).scan_key()


def stored_grid(folder: Path) -> Grid | None:
    """Returns the grid of the CT as it was read from its files."""
    saved = results_folder(folder).record()
    if saved is None:
        return None
    with results_folder(folder).refusing_damage():
        grid = saved["grid"]
        return Grid(tuple(grid["shape"]), np.array(grid["origin_mm"], float), np.array(grid["steps_mm"], float))


def results_state_of(state: State) -> ResultsState:
    return ResultsState.DRAFT if state is State.AUTOMATIC else ResultsState(state)


def _signed_at(saved: Json) -> str:
    return max((own["review"]["time"] for own in saved["structures"].values() if own.get("review")), default="")


def _inspect_earlier(folder: Path) -> tuple[ResultsState, bool]:
    saved = results_folder(folder).record()
    if saved and _has_written_masks(folder, saved):
        return results_state_of(State(saved["state"])), True
    is_saved_by_slicer = any(SAVED_BY_SLICER in path.read_bytes() for path in _mask_files(folder))
    if saved or is_saved_by_slicer:
        return ResultsState.EDITED, False
    record, _ = _read_without_record(folder, read_image_header(folder / MASKS).grid)
    is_unedited = all(own.shape_key for own in record.structures.values())
    return ResultsState.DRAFT if is_unedited else ResultsState.EDITED, is_unedited


LAYOUT = FolderLayout(
    record=RECORD,
    masks=(MASKS, *PRVS.values()),
    exports=(TABLE, PICTURE, RTSTRUCT, SEG, COMBINED_MASK),
    source=SOURCE,
    archive_prefix="signed-optic",
    require_known=FORMAT.require_known,
    signed_at=_signed_at,
    inspect_earlier=_inspect_earlier,
    companions=(MODELLED,),
    refusals=dict.fromkeys((ResultsState.EDITED, ResultsState.REVIEWED), "corrected_results"),
)


def _has_written_masks(folder: Path, saved: Json) -> bool:
    return bool({path.name: digest(path) for path in _mask_files(folder)} == saved["mask_digests"])


def _mask_files(folder: Path) -> list[Path]:
    return results_folder(folder).files(LAYOUT.masks)


def _read_masks(folder: Path, grid: Grid) -> Drawing:
    prvs, modelled = {}, {}
    for name, file in PRVS.items():
        for named in list(_read_segments(folder / file, grid).values())[:1]:
            prvs[name] = named
    for name, named in _read_segments(folder / MODELLED, grid).items():
        modelled[name] = named.mask
    return Drawing(_read_segments(folder / MASKS, grid), prvs, modelled)


def _read_segments(path: Path, grid: Grid) -> dict[str, Drawn]:
    masks, known = {}, stored_structures(path.parent) if path.name == MASKS else {}
    for segment in read_segments(path, grid) if path.is_file() else ():
        structure = known.get(segment.id)
        if structure and segment.id != structure.name:  # Some editors save a plain label map, without names.
            masks[structure.name] = Drawn(structure.name, structure.colour, segment.mask)
        else:
            masks[segment.id] = Drawn(segment.name, segment.colour or GREY, segment.mask, segment.terminology)
    return masks


def _read_without_record(folder: Path, grid: Grid) -> tuple[OpticRecord, Drawing]:
    """Release 0.2.0 wrote no optic.json. Its table has the checks, and a volume that differs from it shows an edit."""
    drawing, records, prvs = _read_masks(folder, grid), {}, {}
    if not (folder / TABLE).is_file():
        raise InputError("not_found", path=str(folder / TABLE))
    try:
        rows = list(csv.DictReader((folder / TABLE).read_text(encoding="utf-8-sig").splitlines()))
        if "status" in rows[0]:  # A later release wrote it, whose record has been lost with its reviews.
            raise InputError("not_found", path=str(folder / RECORD))
        weights = rows[0]["weights"]
        for row in rows:
            name = BY_NAME[row["name"]].name
            mask = drawing.segments[name].mask if name in drawing.segments else Mask.empty()
            is_unedited = abs(mask.count * grid.voxel_mm3 - float(row["volume_mm3"])) <= 0.51
            gap_mm = float(row["longest_gap_before_repair_mm"])
            records[name] = StructureRecord(
                shape_key=mask.shape_key if is_unedited else "",
                gaps_mm=(gap_mm,) if gap_mm else (),
                confidence=float(row["confidence"]),
                doubts=tuple(row["doubts"].split()),
                weights=weights,
            )
            if mask.count and name in drawing.prvs and drawing.prvs[name].mask.count:
                prvs[name] = PrvRecord(margin_of(name, mask, drawing.prvs[name], layout_of(grid)))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError("damaged_record", path=str(folder / TABLE)) from error
    return OpticRecord({}, records, prvs), drawing
