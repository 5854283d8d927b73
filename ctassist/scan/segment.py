"""A mask with what a file or a scene says about it."""

from dataclasses import dataclass

from ctassist.scan.mask import Mask


@dataclass(frozen=True)
class Segment:
    name: str
    colour: tuple[float, float, float]
    terminology: str
    mask: Mask
    algorithm: str
    """AUTOMATIC or SEMIAUTOMATIC."""
    margin: str | None = None
    """For a PRV, how it was made."""
    tracking_uid: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        """Without the last two, Slicer's DICOM export declares a segment to be drawn by hand."""
        return {
            "TerminologyEntry": self.terminology,
            "DICOM.SegmentAlgorithmType": self.algorithm,
            "DICOM.SegmentAlgorithmName": "CTAssist",
        }
