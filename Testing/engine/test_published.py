"""The commissioning report's published figures are the manual's, and of the shipped weights."""

import pytest

from ctassist.batch.commissioning.published import PUBLISHED
from ctassist.batch.jobs.catalogue import JOBS
from ctassist.batch.settings import JobName, Settings
from ctassist.sharing.columns import weights_hashes
from support.docs import ROOT

ORGAN_COLUMNS = {
    "dice": "Dice",
    "surface_dice_1mm": "Surface Dice, 1 mm",
    "surface_dice_2mm": "Surface Dice, 2 mm",
    "hd95_mm": "HD95, mm",
    "volume_bias": "Volume bias",
}
ORGAN_ROWS = {
    "Nerves, left / right": ("OpticNrv_L", "OpticNrv_R"),
    "Chiasm": ("OpticChiasm",),
    "Eyes, left / right": ("Eye_L", "Eye_R"),
    "Lenses, left / right": ("Lens_L", "Lens_R"),
    "Brainstem": ("Brainstem",),
    "Cochleae": ("Cochlea_L", "Cochlea_R"),
}
SIZE_COLUMNS = {
    "long_axis_bias": "Long axis bias, mm",
    "long_axis_limits": "Long axis 95% limits",
    "volume_difference_bias": "Volume bias, %",
    "volume_difference_limits": "Volume 95% limits",
}


def cell(page, row, column):
    """The page must have exactly one."""
    found = []
    for block in (ROOT / f"docs/reference/accuracy-{page}.md").read_text(encoding="utf-8").split("\n\n"):
        header, *rows = [[text.strip() for text in line.split("|")[1:-1]] for line in block.splitlines()] or [[]]
        found += [cells[header.index(column)] for cells in rows if row in cells and column in header]
    assert len(found) == 1, f"accuracy-{page}.md has {len(found)} cells for '{row}' under '{column}'."
    return found[0]


def organ_figures(row, side):
    """A cell holds a figure for each side, one for both, or none."""
    figures = {}
    for key, column in ORGAN_COLUMNS.items():
        text = cell("head", row, column)
        if " / " in text:
            figures[key] = text.split(" / ")[side]
        elif text.startswith("ratio "):
            figures[key] = f"{float(text.removeprefix('ratio ')) - 1:+.0%}"
        elif text:
            figures[key] = text
    return figures


def in_the_manual():
    figures = {name: organ_figures(row, side) for row, names in ORGAN_ROWS.items() for side, name in enumerate(names)}
    figures["Click"] = {
        "dice": cell("nodules", "Mean 3D Dice from a click", "Result"),
        "refused": cell("nodules", "Nodules refused", "Result"),
        **{key: cell("nodules", "CTAssist, against the readers' mean", column) for key, column in SIZE_COLUMNS.items()},
    }
    figures["Search"] = {
        "found": cell("nodules", "Nodules found when pasted into whole chests", "Result"),
        "unmarked": cell("nodules", "False candidates a chest, in 3 test chests", "Result"),
    }
    return figures


def test_the_figures_are_the_manuals():
    assert {name: published.figures for name, published in PUBLISHED.items()} == in_the_manual()


def test_the_organs_patients_are_the_manuals():
    for row, names in ORGAN_ROWS.items():
        assert {PUBLISHED[name].basis for name in names} == {f"{cell('head', row, 'Patients')} patients"}


@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        (Settings("nodule", find=True), ("Click", "Search")),
        (Settings("optic", organs="all"), ("OpticChiasm", "Brainstem")),
    ],
)
def test_the_figures_stand_for_the_shipped_weights(settings, groups):
    shipped = weights_hashes(JOBS[JobName(settings.job)].weights_name(settings)).split("; ")
    assert sorted(digest for group in groups for digest in PUBLISHED[group].weights) == sorted(shipped)
