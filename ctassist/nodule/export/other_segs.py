"""Adopting the segments of another program's DICOM SEG as nodules."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.zips import located
from ctassist.nodule.export.report_files import dicom_files_in, read_segs
from ctassist.nodule.export.restore import series_uid_of
from ctassist.nodule.review.editing import adopt
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.scan import Scan


def read_seg(path: Path, scan: Scan, number: int | None = None) -> list[LabelledMask]:
    """Reads one segment, or all, unless empty. A SEG that names another series is refused, even in the same frame."""
    if not path.exists():
        raise InputError("not_found", path=str(path))
    segs, file = read_segs([path]), ContourFile.open(path) if path.is_file() else None
    if not segs or file is None:
        raise InputError("not_a_seg", path=str(path))
    segs[0].require_of(series_uid_of(scan), "seg_of_other_series")
    # Label 0 of a label map is its background.
    names = {each: name for each, name in file.names.items() if each and number in (None, each)}
    return [each for each in replace(file, names=names).read(scan, lambda name: True) if each.mask.count]


def segs_with(name: str, folder: Path, scan: Scan) -> list[Path]:
    """Finds the SEGs in a folder that have a segment of this name: those of this CT, or else any."""
    segs = [seg for seg in read_segs(dicom_files_in(folder)) if name in seg.labels.values()]
    own = [seg for seg in segs if series_uid_of(scan) in seg.ct_series]
    return list({seg.uid: seg.path for seg in own or segs}.values())


def adopt_seg(worksheet: ScanWorksheet, path: str | os.PathLike[str], names: Collection[str] = ()) -> list[str]:
    """Lists a DICOM SEG's segments as nodules, or those with these names. Returns their keys.

    A fractional segment counts where it is over one half.
    """
    segments = read_seg(located(path), worksheet.scan)
    for name in names:
        if name not in (each.name for each in segments):
            raise InputError("no_such_segment", name=name)
    if not segments:
        raise InputError("empty_segment")
    return [adopt(worksheet, each.mask) for each in segments if not names or each.name in names]
