"""The figures that the manual publishes, as it prints them, and the shipped weights that they stand for.

A test fails when either differs. New weights need new figures, or none.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ctassist.batch.commissioning.scored import CLICK, SEARCH


class Published(NamedTuple):
    basis: str
    weights: tuple[str, ...]
    """The start of each file's SHA-256."""
    figures: Mapping[str, str]
    """Those that are named as in `Agreement` are means."""


ORBITS = ("34b2545c2684", "149846517af8", "8cb1363d7afa", "bcc8fe939ab9", "dfd153aa306b")
SKULL_BASE = ("805917612195", "115b88f337af", "22040791720f")
FIGURES = ("dice", "surface_dice_1mm", "surface_dice_2mm", "hd95_mm", "volume_bias")


def _organ(patients: int, weights: tuple[str, ...], *means: str) -> Published:
    figures = {name: text for name, text in zip(FIGURES, means, strict=True) if text}
    return Published(f"{patients} patients", weights, figures)


PUBLISHED = {
    "OpticNrv_L": _organ(9, ORBITS, "0.741", "0.796", "0.942", "2.0", "+15%"),
    "OpticNrv_R": _organ(9, ORBITS, "0.729", "0.796", "0.942", "2.1", "+37%"),
    "OpticChiasm": _organ(9, ORBITS, "0.671", "0.718", "0.890", "2.5", "+5%"),
    "Eye_L": _organ(4, ORBITS, "0.950", "0.826", "0.984", "", "-1%"),
    "Eye_R": _organ(4, ORBITS, "0.947", "0.826", "0.984", "", "+0%"),
    "Lens_L": _organ(4, ORBITS, "0.904", "0.892", "0.991", "", "+1%"),
    "Lens_R": _organ(4, ORBITS, "0.887", "0.892", "0.991", "", "-2%"),
    "Brainstem": _organ(31, SKULL_BASE, "0.892", "0.673", "0.887", "", "+0%"),
    "Cochlea_L": _organ(22, SKULL_BASE, "0.738", "0.874", "0.941", "", "-8%"),
    "Cochlea_R": _organ(22, SKULL_BASE, "0.738", "0.874", "0.941", "", "-8%"),
    CLICK: Published(
        "185 LIDC-IDRI nodules",
        ("796ec9336cec",),
        {
            "dice": "0.857",
            "refused": "0.0% (0 of 185)",
            "long_axis_bias": "-0.5",
            "long_axis_limits": "-3.6 to +2.6",
            "volume_difference_bias": "-1.4",
            "volume_difference_limits": "-49.8 to +47.1",
        },
    ),
    SEARCH: Published(
        "LIDC-IDRI nodules put into whole chests, and 3 chests for the candidates",
        ("3bfc32d3ade8",),
        {"found": "94.1% (174 of 185)", "unmarked": "0.7"},
    ),
}
