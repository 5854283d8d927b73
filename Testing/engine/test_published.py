"""The commissioning report's published figures are the manual's, and of the shipped weights."""

import pytest

from ctassist.batch import JobName, Settings
from ctassist.batch.commissioning.published import PUBLISHED
from ctassist.batch.jobs import JOBS
from ctassist.sharing.columns import weights_hashes
from support.docs import ROOT


def cell(page, row, column):
    """From the first table that has both."""
    for block in (ROOT / f"docs/accuracy-{page}.md").read_text(encoding="utf-8").split("\n\n"):
        header, *rows = [[text.strip() for text in line.split("|")[1:-1]] for line in block.splitlines()] or [[]]
        for cells in rows:
            if cells[:1] == [row] and column in header:
                return cells[header.index(column)]
    raise LookupError(f"docs/accuracy-{page}.md has no row '{row}' with a column '{column}'.")


def in_the_manual():
    figures = {}
    for side, name in enumerate(("OpticNrv_L", "OpticNrv_R", "OpticChiasm")):
        columns = {"dice": "Dice, left / right / chiasm", "hd95_mm": "HD95, mm", "volume_bias": "Volume bias"}
        figures[name] = {key: cell("optic", "CTAssist, 9 patients", c).split(" / ")[side] for key, c in columns.items()}
    for side, letter in enumerate("LR"):
        for organ, columns in (
            ("Eye", {"dice": "Eyes' Dice, left / right", "volume_bias": "Eyes' volume bias"}),
            ("Lens", {"dice": "Lenses' Dice", "volume_bias": "Lenses' volume bias"}),
        ):
            figures[f"{organ}_{letter}"] = {k: cell("optic", "Mean", c).split(" / ")[side] for k, c in columns.items()}
    for name, row in (("Brainstem", "Brainstem"), ("Cochlea_L", "Cochleae"), ("Cochlea_R", "Cochleae")):
        bias = float(cell("skull-base", row, "Volume ratio")) - 1
        figures[name] = {"dice": cell("skull-base", row, "Dice"), "volume_bias": f"{bias:+.0%}"}
    rows = {"OpticNrv": "Nerves", "OpticChiasm": "Chiasm", "Eye": "Eyes", "Lens": "Lenses", "Cochlea": "Cochleae"}
    for name, own in figures.items():
        row = rows.get(name.partition("_")[0], name)
        page = "skull-base" if row in ("Brainstem", "Cochleae") else "optic"
        own |= {"surface_dice_1mm": cell(page, row, "Surface Dice, 1 mm"), "surface_dice_2mm": cell(page, row, "2 mm")}

    agreement = next(
        [text.strip() for text in line.split("|")[3:-1]]
        for line in (ROOT / "docs/accuracy-nodules.md").read_text(encoding="utf-8").splitlines()
        if line.startswith("| CTAssist, against the readers' mean |")
    )
    sizes = ("long_axis_bias", "long_axis_limits", "volume_difference_bias", "volume_difference_limits")
    figures["Click"] = {
        "dice": cell("nodules", "Mean 3D Dice", "Result"),
        "refused": cell("nodules", "Nodules refused", "Result"),
        **dict(zip(sizes, agreement, strict=True)),
    }
    unmarked = cell("finding", "False candidates a chest: 3 test chests; 8 training chests; all 11", "Figure")
    figures["Search"] = {"found": cell("finding", "All", "Inside whole chests"), "unmarked": unmarked.split(";")[0]}
    return figures


def test_the_figures_are_the_manuals():
    assert {name: published.figures for name, published in PUBLISHED.items()} == in_the_manual()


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
