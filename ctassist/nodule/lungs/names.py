"""The sides and the lobes."""

from enum import StrEnum


class Side(StrEnum):
    LEFT = "left"
    RIGHT = "right"


class Lobe(StrEnum):
    RUL = "RUL"
    RML = "RML"
    RLL = "RLL"
    LUL = "LUL"
    LLL = "LLL"

    @property
    def side(self) -> Side:
        return Side.LEFT if self in (Lobe.LUL, Lobe.LLL) else Side.RIGHT
