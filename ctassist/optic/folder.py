"""The optic job's results as a folder of files."""

from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.dicom.objects import is_ours
from ctassist.io.picture import NOTICE, write_picture
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.io.table import write_csv
from ctassist.optic.contour import OpticContours
from ctassist.optic.picture import optic_picture
from ctassist.optic.structures import STRUCTURES
from ctassist.optic.table import optic_row

MASKS, TABLE, PICTURE, RTSTRUCT, SEG = "optic.seg.nrrd", "optic.csv", "optic.png", "rtstruct.dcm", "optic-seg.dcm"
PRVS = [f"{structure.name}-prv.seg.nrrd" for structure in STRUCTURES]
OUTPUTS = (MASKS, TABLE, PICTURE, RTSTRUCT, SEG, *PRVS)


def require_ours(folder: Path) -> None:
    for path in (folder / RTSTRUCT, folder / SEG):
        if path.is_file() and not is_ours(path):
            raise InputError("not_ours", path=str(path))


def write_contours(folder: Path, found: OpticContours, prv_mm: float | None, add_to: Path | None = None) -> list[str]:
    """Returns remarks."""
    folder.mkdir(parents=True, exist_ok=True)
    segments, grid = found.segments(prv_mm), found.scan.grid
    written, remarks = {MASKS, TABLE, PICTURE}, []
    if found.scan.dicom:
        used = found.write_rtstruct(folder / RTSTRUCT, prv_mm=prv_mm, add_to=add_to)
        renamed = ((segment.name, name) for segment, name in zip(segments, used, strict=True) if name != segment.name)
        remarks += [f"The structure set already has {old}; the new one is {new}." for old, new in renamed]
        written.add(RTSTRUCT)
        try:
            found.write_seg(folder / SEG, prv_mm=prv_mm)
            written.add(SEG)
        except InputError as error:
            remarks.append(f"No DICOM SEG: {error}")
    else:
        remarks.append(f"No RTSTRUCT: {InputError('no_dicom')}")
    present = [index for index, contour in enumerate(found.structures) if contour.mask.count]
    write_seg_nrrd(folder / MASKS, grid, {i + 1: s for i, s in zip(present, segments, strict=False)})
    # PRVs overlap, so each has its own file.
    for index, prv in zip(present, segments[len(present) :], strict=False):
        write_seg_nrrd(folder / PRVS[index], grid, {1: prv})
        written.add(PRVS[index])
        remarks.append(f"{prv.name}: {prv.margin} (left-right, front-back, up-down).")
    write_csv(folder / TABLE, [optic_row(contour, found.weights) for contour in found.structures])
    write_picture(folder / PICTURE, optic_picture(found, NOTICE))
    # What is left of a run that this one replaces would pass for its own.
    for name in set(OUTPUTS) - written:
        (folder / name).unlink(missing_ok=True)
    return remarks
