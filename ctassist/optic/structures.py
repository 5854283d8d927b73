"""The three structures: their TG-263 names, colours and codes."""

from dataclasses import dataclass

from ctassist.scan.codes import ANATOMY, SIDE_CODES, entry
from ctassist.scan.mask import Mask
from ctassist.scan.segment import Segment

SOFT_WINDOW_HU = (-160.0, 240.0)
SEG_TITLE = "CTAssist optic pathway: automatic, unapproved"
NERVE = "SCT^18234004^Optic nerve"
CONTEXT = "CTAssist optic pathway"
"""Slicer's own lists lack the optic nerve; Resources/Terminology has this one."""


@dataclass(frozen=True)
class Structure:
    label: int
    name: str
    colour: tuple[float, float, float]
    terminology: str

    def segment(self, mask: Mask, edited: bool = False) -> Segment:
        return Segment(self.name, self.colour, self.terminology, mask, "SEMIAUTOMATIC" if edited else "AUTOMATIC")


LEFT = Structure(1, "OpticNrv_L", (0.13, 0.78, 0.93), entry(CONTEXT, ANATOMY, NERVE, SIDE_CODES["left"]))
RIGHT = Structure(2, "OpticNrv_R", (0.45, 0.85, 0.33), entry(CONTEXT, ANATOMY, NERVE, SIDE_CODES["right"]))
CHIASM = Structure(3, "OpticChiasm", (1.0, 0.76, 0.03), entry(CONTEXT, ANATOMY, "SCT^244453006^Optic chiasm"))
STRUCTURES = (LEFT, RIGHT, CHIASM)
