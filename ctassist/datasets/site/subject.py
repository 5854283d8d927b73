"""A site's scan with the contours that were found for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ctassist.batch.cohort.structure_names import NODULE
from ctassist.datasets.site import lidc
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.images.files import is_image_file
from ctassist.io.label_maps import read_segments
from ctassist.io.tree import ScanSource, stem
from ctassist.scan import Mask, Scan


@dataclass(frozen=True)
class NamedContour:
    """A name in a file, and the structure that it was taken for."""

    file: Path
    name: str
    structure: str


@dataclass(frozen=True)
class DrawnMask:
    structure: str
    mask: Mask
    texture: float = float("nan")
    """LIDC-IDRI's rating, from 1 (ground glass) to 5 (solid)."""


@dataclass
class Subject:
    source: ScanSource
    patient: str
    contours: list[NamedContour] = field(default_factory=list)
    structure_sets: dict[Path, tuple[bool, str]] = field(default_factory=dict)
    """Whether each of its RTSTRUCT and SEG files is approved, and its date."""
    other_names: list[str] = field(default_factory=list)
    """Those that mean none of the job's structures."""
    unreviewed_files: list[Path] = field(default_factory=list)
    """Those with contours that were left out as CTAssist's own output."""
    superseded_files: list[Path] = field(default_factory=list)
    """Structure sets that were left out for an approved or newer one."""
    lidc_contours: list[lidc.LidcPolygon] = field(default_factory=list)

    def add(self, file: Path, meanings: Mapping[str, str | None], unreviewed: set[str]) -> None:
        """Notes the names in a file, each with its structure or None."""
        for name, structure in meanings.items():
            if structure is None:
                self.other_names.append(name)
            elif name not in unreviewed:
                self.contours.append(NamedContour(file, name, structure))
            elif file not in self.unreviewed_files:
                self.unreviewed_files.append(file)

    def read_outlines(self, scan: Scan) -> list[DrawnMask]:
        """Reads its contours onto its scan, and leaves out the empty ones."""
        outlines = []
        if self.lidc_contours:
            outlines += [DrawnMask(NODULE, *read) for read in lidc.read_outlines(self.lidc_contours, scan)]
        for file in dict.fromkeys(contour.file for contour in self.contours):
            meanings = {contour.name: contour.structure for contour in self.contours if contour.file == file}
            dicom = None if is_image_file(file) else ContourFile.open(file)
            masks = dicom.read(scan, meanings.get) if dicom else read_segments(file, scan.grid)
            of_whole_file = meanings.get(stem(file)) if len(masks) == 1 else None
            for drawn in masks:
                structure = meanings.get(drawn.name, of_whole_file)
                if structure and drawn.mask.count:
                    outlines.append(DrawnMask(structure, drawn.mask))
        return outlines
