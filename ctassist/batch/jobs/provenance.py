"""Telling CTAssist's own unreviewed output from contours that a person stands for.

A network that is trained and scored on its own output seems perfect.
"""

import re
from pathlib import Path

from ctassist.batch.cohort.structure_names import is_nodule_name
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.headers import parsing, read_header
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.scan.segment import UNREVIEWED, Algorithm

STATES_WEIGHTS = "CTAssist.Weights"


def unreviewed_in_dicom(contours: ContourFile) -> set[str]:
    """Returns the names of such structures in an RTSTRUCT or SEG. Approving a structure set vouches for all of it."""
    if contours.approved:
        return set()
    names = set()
    with parsing(contours.path):
        data = read_header(contours.path)
        for roi in data.get("StructureSetROISequence") or ():
            keywords = ("ROIName", "ROIGenerationDescription", "ROIGenerationAlgorithm", "ROIDescription")
            name, *facts = (str(roi.get(keyword) or "") for keyword in keywords)
            if _is_unreviewed(name, *facts):
                names.add(name)
        for segment in data.get("SegmentSequence") or ():
            keywords = ("SegmentLabel", "SegmentAlgorithmName", "SegmentAlgorithmType", "SegmentDescription")
            name, *facts = (str(segment.get(keyword) or "") for keyword in keywords)
            if _is_unreviewed(name, *facts):
                names.add(name)
    return names


def unreviewed_in_segmentation(path: Path) -> set[str]:
    """Returns the names of such segments in a .seg.nrrd file. Their mark holds a key that tells if they were edited."""
    header = read_image_header(path).fields
    names, marked = set(), {}
    for key, text in header.items():
        if not re.fullmatch(r"Segment\d+_Tags", key):
            continue
        name = header.get(key.replace("_Tags", "_Name"), "")
        tags = dict(tag.partition(":")[::2] for tag in text.split("|"))
        maker, algorithm = (tags.get(f"DICOM.SegmentAlgorithm{part}", "") for part in ("Name", "Type"))
        if UNREVIEWED in tags:
            marked[name] = tags[UNREVIEWED]
        elif _is_unreviewed(name, maker, algorithm, text):
            names.add(name)
    if marked:
        segments = read_segments(path)
        names.update(segment.name for segment in segments if segment.mask.shape_key == marked.get(segment.name))
    return names


def _is_unreviewed(name: str, maker: str, algorithm: str, description: str) -> bool:
    if UNREVIEWED in description:
        return True
    # Exports from before that mark name no weights either. They call every nodule semiautomatic, edited or not.
    if "CTAssist" in maker and STATES_WEIGHTS not in description:
        return algorithm == Algorithm.AUTOMATIC or is_nodule_name(name)
    return False
