"""What the CT suggests about a nodule, for the reader to confirm: its lobe, and features that may make it benign.

No guideline is given any of this.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

from ctassist.nodule.lungs import Lobe, Lobes, Side, find_lobes, find_lungs, is_on_pleura
from ctassist.nodule.measurement.contents import Contents
from ctassist.scan.mask import Mask
from ctassist.scan.scan import Scan
from ctassist.wording import mark as _


class Hint(StrEnum):
    CALCIUM = auto()
    FAT = auto()
    PLEURA = auto()

    def __repr__(self) -> str:
        return repr(self.value)


HINTS: dict[str, str] = {
    Hint.CALCIUM: _("It may hold calcium. Only a complete, central, popcorn or laminated pattern is benign."),
    Hint.FAT: _("It may hold fat. Check that on thin slices, in a soft-tissue window."),
    Hint.PLEURA: _("It seems to lie on the pleura."),
}


@dataclass(frozen=True)
class Location:
    """Where in the lungs a mask seems to lie."""

    lobes: tuple[Lobe, ...] = ()
    """The likeliest, and near a fissure a second. None if the scan does not tell."""
    on_pleura: bool = False
    mask_key: str = ""
    """The shape of the mask that was located."""

    def lobes_on(self, side: Side | None) -> tuple[Lobe, ...]:
        return tuple(lobe for lobe in self.lobes if side in (None, lobe.side))


def lobes_in(scan: Scan) -> Lobes:
    """Finds the lungs and their lobes in a scan, or in its `coarse_scan`. It runs a network."""
    return find_lobes(find_lungs(scan))


def location_of(scan: Scan, mask: Mask, lobes: Lobes) -> Location:
    on_pleura = bool(is_on_pleura(scan, mask, lobes.lungs))
    return Location(lobes.at(scan.grid.to_ras(mask.indices)), on_pleura, mask.shape_key)


def hints_of(contents: Contents, location: Location) -> tuple[Hint, ...]:
    applies = {Hint.CALCIUM: contents.calcium, Hint.FAT: contents.fat, Hint.PLEURA: location.on_pleura}
    return tuple(hint for hint in Hint if applies[hint])
