"""One scan of a batch, with its clicks, reference and MR."""

from dataclasses import dataclass, field
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.tree import ScanSource, stem
from ctassist.scan import Point, Scan


@dataclass(frozen=True)
class Case:
    source: ScanSource | None = field(repr=False)
    """None for a volume in Slicer's scene that has no file."""
    listed_as: str = field(repr=False)
    """What tells it from the other scans of its cohort, wherever that is moved. It may name the patient."""
    folder_name: str = field(repr=False)
    """Its ID if folder names are kept. It may name the patient."""
    id: str = ""
    """The one that the user gave, until `assign_ids` has given every case its own."""
    clicks: tuple[Point, ...] = ()
    reference: Path | None = field(default=None, repr=False)
    mr: ScanSource | None = field(default=None, repr=False)
    chiasm_mm: Point | None = None
    refusal: InputError | None = None
    """What is already known to be wrong with it."""
    is_skipped: bool = False
    """It was not meant as a case, for the reason in `refusal`."""
    is_found: bool = False
    """It was found in a folder tree, and nobody listed it as a scan."""
    skips_other_regions: bool = False
    """Nobody chose it for this job, so it is no fault if it shows another part of the body."""
    scan: Scan | None = field(default=None, repr=False)
    """The voxels of a volume in Slicer's scene, once its turn has come."""

    @classmethod
    def under(cls, root: Path, source: ScanSource, series: str) -> "Case":
        """Names a scan by its path from `root`, and by `series` if its folder holds several."""
        is_inside = source.path.is_relative_to(root)
        path = source.path.relative_to(root) if is_inside else source.path
        folders = path.parts[:-1] if is_inside else path.parts[-2:-1]
        listed_as, name = path.as_posix(), "_".join([*folders, stem(source.path)])
        if series:
            return cls(source, f"{listed_as}, series {series}", f"{name}_s{series[-12:]}")
        return cls(source, listed_as, name)
