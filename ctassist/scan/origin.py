"""The mark that an upscaled volume carries in a scene, NRRD, NIfTI and DICOM alike."""

import re
from dataclasses import dataclass

NRRD_KEY = "CTAssist_Upscaling"
NIFTI_KEY = "descrip"


@dataclass(frozen=True)
class Upscaling:
    acquired_spacing_mm: tuple[float, ...]
    """Between slices, rows and columns."""

    def __str__(self) -> str:
        """Short enough for NIfTI's 80 characters."""
        return f"CTAssist AI-upscaled; acquired at {' x '.join(f'{mm:.4g}' for mm in self.acquired_spacing_mm)} mm"

    @classmethod
    def parse(cls, text: str | None) -> "Upscaling | None":
        number = r"(\d+(?:\.\d+)?)"
        found = re.search(rf"CTAssist AI-upscaled; acquired at {number} x {number} x {number} mm", text or "")
        return cls(tuple(map(float, found.groups()))) if found else None
