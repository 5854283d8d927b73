"""Writing masks anew from their voxels and geometry, under CTAssist's own names."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ctassist.batch.jobs.provenance import STATES_WEIGHTS, unreviewed_in_segmentation
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.io.labelled_mask import LabelledMask
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.nodule.export import read_folder as nodule_folder
from ctassist.nodule.export.style import nodule_segment
from ctassist.optic.export import read_folder as optic_folder
from ctassist.optic.structures import EXPORTABLE
from ctassist.scan.segment import Algorithm, Segment
from ctassist.sharing.columns import weights_hashes

Names = dict[str, str]
"""The name that each mask has in the copy, by the one that it had."""


def copy_nodule_masks(folder: Path, target: Path) -> Names:
    path = folder / nodule_folder.MASKS
    drawn = [segment for segment in read_segments(path) if segment.mask.count]
    numbered: dict[int, LabelledMask] = {}
    for segment in sorted(drawn, key=lambda each: not _number_in(each.name)):
        wanted = [_number_in(segment.name), _number_in(segment.id)]
        numbers = itertools.chain(filter(None, wanted), itertools.count(1))
        numbered[next(number for number in numbers if number not in numbered)] = segment
    renamed = {n: (old, nodule_segment(f"Nodule {n}", n, old.mask, None)) for n, old in sorted(numbered.items())}
    _write(path, target, renamed)
    return {old.name: new.name for old, new in renamed.values()}


def copy_optic_masks(folder: Path, target: Path) -> Names:
    """Copies the organs and their PRVs. A segment that someone added stays behind: it may be the outline of a face."""
    known = optic_folder.stored_structures(folder)
    for path in optic_folder.results_folder(folder).files([optic_folder.MASKS, optic_folder.MODELLED]):
        organs = {}
        for old in read_segments(path):
            if old.id in known and old.mask.count:
                organ = known[old.id]
                organs[organ.label] = (
                    old,
                    Segment(organ.name, organ.colour, organ.terminology, old.mask, Algorithm.MANUAL),
                )
        _write(path, target, organs)
    for name, file in optic_folder.PRVS.items():
        for old in read_segments(folder / file)[:1] if (folder / file).is_file() else ():
            organ = EXPORTABLE[name]
            prv = Segment(f"{name}_PRV", organ.colour, organ.prv_terminology, old.mask, Algorithm.MANUAL)
            _write(folder / file, target, {1: (old, prv)})
    return {}


def _number_in(name: str) -> int:
    match = re.fullmatch(r"Nodule[ _]([1-9]\d{0,2})", name)
    return int(match[1]) if match else 0


def _write(path: Path, target: Path, segments: Mapping[int, tuple[LabelledMask, Segment]]) -> None:
    """Writes each new segment with how the old one was made, so that nobody takes a network's draft for the truth."""
    header, unreviewed = read_image_header(path), unreviewed_in_segmentation(path)
    tags_by_id = {entry.id: header.fields.get(f"Segment{i}_Tags", "") for i, entry in enumerate(header.segments)}
    labelled = {}
    for label, (old, new) in segments.items():
        tags = dict(tag.partition(":")[::2] for tag in tags_by_id.get(old.id, "").split("|"))
        stated = [each for each in Algorithm if each == tags.get("DICOM.SegmentAlgorithmType")]
        labelled[label] = replace(
            new,
            algorithm=stated[0] if stated else Algorithm.MANUAL,
            weights=weights_hashes(tags.get(STATES_WEIGHTS, "")),
            unreviewed=old.name in unreviewed,
        )
    write_seg_nrrd(target / path.name, header.grid, labelled)
