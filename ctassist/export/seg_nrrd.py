"""Slicer's segmentation file: a label map whose header names, colours and codes each label."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.files import replacing
from ctassist.nodule import style
from ctassist.nodule.segment import Nodule


def write_seg_nrrd(path: Path, nodules: Mapping[int, Nodule]) -> None:
    """Each nodule gets its number as label. They must be of one scan and must not overlap."""
    grid = next(iter(nodules.values())).scan.grid
    labels = np.zeros(grid.shape, np.min_scalar_type(max(nodules)))
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (number, nodule) in enumerate(nodules.items()):
        labels[nodule.mask.box][nodule.mask.voxels] = number
        tags = {"TerminologyEntry": style.terminology(nodule.side), **style.ALGORITHM_TAGS}
        fields = {
            "ID": f"Nodule_{number}",
            "Name": f"Nodule {number}",
            "Color": " ".join(map(str, style.colour(number))),
            "LabelValue": str(number),
            "Layer": "0",
            "Extent": " ".join(f"{part.start} {part.stop - 1}" for part in reversed(nodule.mask.box)),
            "Tags": "".join(f"{tag}:{value}|" for tag, value in tags.items()),
        }
        header |= {f"Segment{index}_{key}": value for key, value in fields.items()}
    image = grid.to_sitk(labels)
    for key, value in header.items():
        image.SetMetaData(key, value)
    with replacing(path) as partial:
        sitk.WriteImage(image, partial, useCompression=True)
