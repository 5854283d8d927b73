"""Slicer's segmentation file: a label map whose header names, colours and codes each label.

It is written slice by slice, so that memory does not grow with the scan, and an empty slice costs almost nothing.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

import ctassist
from ctassist.files import exporting
from ctassist.scan.grid import Grid, ras_to_lps
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Segment

GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"


def write_seg_nrrd(path: Path, grid: Grid, segments: Mapping[int, Segment], ids: Sequence[str] = ()) -> None:
    """Writes segments under the labels that are their keys. One that overlaps an earlier one goes in a further layer.

    `ids` are Slicer's segment IDs, in the same order. They default to the names.
    """
    layers = _layers(segments)
    dtype = np.min_scalar_type(max(segments, default=0)).newbyteorder("<")
    lines = _geometry(grid, len(layers), dtype)
    for index, (label, segment) in enumerate(segments.items()):
        fields = {
            "ID": ids[index] if ids else segment.name.replace(" ", "_"),
            "Name": segment.name,
            "Color": " ".join(map(str, segment.colour)),
            "LabelValue": str(label),
            "Layer": str(next(number for number, layer in enumerate(layers) if label in layer)),
            "Extent": " ".join(f"{part.start} {part.stop - 1}" for part in reversed(segment.mask.box)),
            "Tags": "".join(f"{tag}:{value.replace('|', '/')}|" for tag, value in segment.tags.items()),
        }
        lines += [f"Segment{index}_{key}:={_escaped(value)}" for key, value in fields.items()]
    with exporting(path) as partial, partial.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode(errors="replace"))
        file.writelines(_gzipped(grid.shape, layers, dtype))


def _layers(segments: Mapping[int, Segment]) -> list[dict[int, Mask]]:
    layers: list[dict[int, Mask]] = [{}]
    for label, segment in segments.items():
        free = [layer for layer in layers if not any(map(segment.overlaps, layer.values()))]
        if free:
            free[0][label] = segment.mask
        else:
            layers.append({label: segment.mask})
    return layers


def _geometry(grid: Grid, layers: int, dtype: np.dtype) -> list[str]:
    *steps, origin = (
        f"({','.join(map(repr, ras_to_lps(v).tolist()))})" for v in (*grid.steps_mm[::-1], grid.origin_mm)
    )
    sizes, kinds = list(grid.shape[::-1]), ["domain"] * 3
    if layers > 1:
        sizes, kinds, steps = [layers, *sizes], ["list", *kinds], ["none", *steps]
    return [
        "NRRD0004",
        f"type: {dtype.name}",
        f"dimension: {len(sizes)}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, sizes))}",
        f"space directions: {' '.join(steps)}",
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        f"CTAssist_Version:={ctassist.__version__}",
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=0 0 0",
    ]


def _escaped(value: str) -> str:
    return " ".join(value.replace("\\", "\\\\").splitlines())


def _gzipped(shape: tuple[int, ...], layers: list[dict[int, Mask]], dtype: np.dtype) -> Iterator[bytes]:
    """Yields one gzip stream. After a full flush a block stands alone, so the empty slice is compressed only once."""
    drawn: dict[int, list[tuple[int, int, Mask]]] = {}
    for number, layer in enumerate(layers):
        for label, mask in layer.items():
            for index in range(mask.box[0].start, mask.box[0].stop):
                drawn.setdefault(index, []).append((number, label, mask))

    deflate = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    empty = np.zeros((*shape[1:], len(layers)), dtype)
    empty_block = deflate.compress(empty.data) + deflate.flush(zlib.Z_FULL_FLUSH)
    checksum = 0
    yield GZIP_HEADER
    for index in range(shape[0]):
        section, block = empty, empty_block
        if index in drawn:
            section = empty.copy()
            for number, label, mask in drawn[index]:
                section[mask.box[1], mask.box[2], number][mask.voxels[index - mask.start[0]]] = label
            block = deflate.compress(section.data) + deflate.flush(zlib.Z_FULL_FLUSH)
        checksum = zlib.crc32(section.data, checksum)
        yield block
    yield deflate.flush() + struct.pack("<II", checksum, empty.nbytes * shape[0] % 2**32)
