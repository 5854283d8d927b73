"""Slicer's segmentation file: a label map whose header names, colours and codes each label."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.scan.grid import Grid
from ctassist.scan.segment import Segment


def write_seg_nrrd(path: Path, grid: Grid, segments: Mapping[int, Segment], ids: Sequence[str] = ()) -> None:
    """The keys are the labels. The segments must not overlap."""
    labels = np.zeros(grid.shape, np.min_scalar_type(max(segments, default=0)))
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (label, segment) in enumerate(segments.items()):
        labels[segment.mask.box][segment.mask.voxels] = label
        fields = {
            "ID": ids[index] if ids else segment.name.replace(" ", "_"),
            "Name": segment.name,
            "Color": " ".join(map(str, segment.colour)),
            "LabelValue": str(label),
            "Layer": "0",
            "Extent": " ".join(f"{part.start} {part.stop - 1}" for part in reversed(segment.mask.box)),
            "Tags": "".join(f"{tag}:{value}|" for tag, value in segment.tags.items()),
        }
        header |= {f"Segment{index}_{key}": value for key, value in fields.items()}
    image = grid.to_sitk(labels)
    for key, value in header.items():
        image.SetMetaData(key, value)
    with replacing(path) as partial:
        try:
            sitk.WriteImage(image, partial, useCompression=True)
            # SimpleITK does not notice a full disk.
            sitk.ReadImage(partial)
        except RuntimeError as error:
            raise InputError("unwritable", path=str(path)) from error
