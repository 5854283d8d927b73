"""The mark that an upscaled volume carries in a scene, NRRD, NIfTI and DICOM alike."""

import re
from dataclasses import dataclass

NRRD_KEY = "CTAssist_Upscaling"
NIFTI_KEY = "descrip"


@dataclass(frozen=True)
class Upscaling:
    acquired_spacing_mm: tuple[float, ...]
    """Between slices, rows and columns. Empty if only the file's name tells that it is upscaled."""

    def __str__(self) -> str:
        """Short enough for NIfTI's 80 characters."""
        spacing = " x ".join(f"{mm:.4g}" for mm in self.acquired_spacing_mm)
        return f"CTAssist AI-upscaled; acquired at {spacing} mm" if spacing else "CTAssist AI-upscaled"

    @classmethod
    def parse(cls, text: str | None) -> "Upscaling | None":
        number = r"(\d+(?:\.\d+)?)"
        found = re.search(rf"CTAssist AI-upscaled(?:; acquired at {number} x {number} x {number} mm)?", text or "")
        return cls(tuple(float(mm) for mm in found.groups() if mm)) if found else None
