"""The page's figures: their spread, nodules' sizes, the search, and what was flagged."""

from collections.abc import Mapping, Sequence

import numpy as np

from ctassist.batch.commissioning import plots
from ctassist.batch.commissioning.figures import (
    COLUMNS,
    GROUPS,
    POOR_VOLUME_ERROR,
    Listed,
    is_flagged,
    is_poor,
    poor_dice,
    share,
    worded,
)
from ctassist.batch.commissioning.published import PUBLISHED
from ctassist.batch.commissioning.scored import CLICK, SEARCH, Result, Run
from ctassist.io import html
from ctassist.metrics import MIN_FOR_INTERVAL, limits_of_agreement, percent_difference

Groups = Mapping[str, Sequence[Listed]]

SMALL_MM = 6.0
DOTS = (
    "Each dot is a result, and a hollow one was flagged or is missing. The grey band is poor, and the blue line is the "
    "published mean."
)
ON_ORGANS = (
    "The published figures are from cross-validation of the shipped networks' recipe on public scans. Their surface "
    "Dice, and all figures of the cochleae, are of both sides together."
)


def spread(groups: Groups, alert: str) -> str:
    if not groups:
        return ""
    strips = []
    for group, listed in groups.items():
        dots = [plots.Dot(score.merit, case, is_flagged(score)) for case, score in listed]
        published = float(PUBLISHED[group].figures["dice"]) if group in PUBLISHED else None
        strips.append(plots.Strip(GROUPS[group], dots, poor_dice(group), published))
    legend = f"{DOTS} {ON_ORGANS if CLICK not in groups else ''}"
    head = html.section(html.text("h2", "Agreement"), alert, plots.dice_strips(strips), html.text("p", legend, "small"))
    return head + "".join(_spread_table(group, listed) for group, listed in groups.items())


def _spread_table(group: str, listed: Sequence[Listed]) -> str:
    title = f"{GROUPS[group]}, n = {len(listed)}"
    rows: dict[str, dict[str, str]] = {}
    for figure, (heading, _) in COLUMNS.items():
        cells = _spread_cells(figure, np.array([score.figures[figure] for _, score in listed]))
        if group in PUBLISHED:
            cells[f"Published mean: {PUBLISHED[group].basis}"] = PUBLISHED[group].figures.get(figure, "-")
        for name, cell in cells.items():
            rows.setdefault(name, {title: name})[heading] = cell
    return f'<div class="figures">{html.grid(list(rows.values()))}</div>'


def _spread_cells(figure: str, values: np.ndarray) -> dict[str, str]:
    """The quartiles are values that occurred, since none lies between a distance and infinity."""

    def between(low: float, high: float) -> str:
        return f"{worded(figure, low)} to {worded(figure, high)}"

    cells = {}
    if len(values) > 1:
        cells["Range"] = between(values.min(), values.max())
    if len(values) >= MIN_FOR_INTERVAL:
        cells["Middle half"] = between(*np.quantile(values, [0.25, 0.75], method="nearest"))
    if len(values) > 2:
        cells["Median"] = worded(figure, float(np.median(values)))
    return {**cells, "Mean": worded(figure, values.mean())}


def sizes(clicked: Sequence[Listed]) -> str:
    if not clicked:
        return ""
    published = PUBLISHED[CLICK].figures
    drawn = [each for each in clicked if each.score.result is Result.GIVEN]
    missed = share([score.result is not Result.GIVEN for _, score in clicked])
    parts = [
        html.text("p", f"Clicks that gave no nodule, and so no size: {missed}. Published: {published['refused']}.")
    ]
    figures = [score.figures for _, score in drawn]
    differences = {
        ("Long axis, mm", "long_axis"): [own["long_axis_mm"] - own["reference_long_axis_mm"] for own in figures],
        ("Volume, % of the mean of the two", "volume_difference"): [
            percent_difference(own["volume_mm3"], own["reference_volume_mm3"]) for own in figures
        ],
    }
    rows, pictures = [], []
    for (title, key), values in differences.items() if drawn else ():
        levels = limits_of_agreement(values) if len(values) >= MIN_FOR_INTERVAL else ()
        rows.append(
            {
                "CTAssist less the reference": title,
                "n": str(len(values)),
                "Bias": f"{np.mean(values):+.1f}",
                "95% limits": "{:+.1f} to {:+.1f}".format(*levels[1:]) if levels else "too few",
                "Published bias": published[f"{key}_bias"],
                "Published limits": published[f"{key}_limits"],
            }
        )
        dots = [plots.Dot(value, case, is_flagged(score)) for value, (case, score) in zip(values, drawn, strict=True)]
        pictures.append(plots.differences(title, [own["reference_long_axis_mm"] for own in figures], dots, levels))
    return html.section(html.text("h2", "Size"), *parts, html.grid(rows), *pictures)


def search(sought: Sequence[Listed], run: Run, alert: str) -> str:
    unmarked = [case.unmarked for case in run.cases if case.unmarked is not None]
    if not sought and not unmarked:
        return ""
    published = PUBLISHED[SEARCH]
    found = [(score.figures["reference_diameter_mm"] < SMALL_MM, bool(score.merit)) for _, score in sought]
    a_chest = f"{np.mean(unmarked):.1f}: {sum(unmarked)} in {len(unmarked)}" if unmarked else "-"
    rows = [
        ("Nodules found", share([hit for _, hit in found]), published.figures["found"]),
        (f"Under {SMALL_MM:g} mm", share([hit for is_small, hit in found if is_small]), ""),
        (f"{SMALL_MM:g} mm and over", share([hit for is_small, hit in found if not is_small]), ""),
        ("Candidates on nothing marked, a scan", a_chest, published.figures["unmarked"]),
    ]
    missed = []
    for case, score in sorted(sought, key=lambda each: -each.score.figures["reference_diameter_mm"]):
        if not score.merit:
            warning = " ".join(score.doubts) or "None" if score.result is Result.WITHHELD else "The case has no result."
            place = ", ".join(f"{value:.0f}" for value in score.place_mm or ())
            missed.append({"Case": case, "Missed": score.name, "R, A, S": place, "Warning": warning})
    legend = (
        "A nodule is found if a candidate lies within its radius of its centre. Sizes are volume-equivalent diameters. "
        "A candidate on nothing marked is false only if the reference marks every nodule. "
        f"Published: {published.basis}."
    )
    table = html.grid([{"Figure": name, "Here": here, "Published": theirs} for name, here, theirs in rows])
    return html.section(html.text("h2", "The search"), alert, table, html.text("p", legend, "small"), html.grid(missed))


def flags(groups: Groups) -> str:
    """Only drawn contours count here, or each missing one would pass for a warning that worked."""
    drawn = {group: [each for each in listed if each.score.result is Result.GIVEN] for group, listed in groups.items()}
    everything = [each for listed in drawn.values() for each in listed]
    if not everything:
        return ""
    rows = []
    for group, listed in drawn.items():
        limit = f"Dice under {poor_dice(group):g}"
        if group == CLICK:
            limit += f", or volume off by over {POOR_VOLUME_ERROR:.0%}"
        rows.append({"Of": GROUPS[group], "Poor means": limit, **_flag_cells(listed)})
    if len(rows) > 1:
        rows.append({"Of": "All", "Poor means": "", **_flag_cells(everything)})
    poor = [
        {
            "Case": case,
            "Poor": score.name,
            **{COLUMNS[key][0]: worded(key, score.figures[key]) for key in ("dice", "hd95_mm", "volume_bias")},
            "Flag": " ".join(score.doubts) or "NOT FLAGGED",
        }
        for case, score in sorted(everything, key=lambda each: (is_flagged(each.score), each.score.merit))
        if is_poor(score)
    ]
    legend = "Of the contours that were drawn. These limits only sort the results: they are no clinical tolerances."
    head = html.section(
        html.text("h2", "Were the poor results flagged?"), html.grid(rows), html.text("p", legend, "small")
    )
    return head + html.grid(poor)


def _flag_cells(listed: Sequence[Listed]) -> dict[str, str]:
    return {
        "Poor": share([is_poor(score) for _, score in listed]),
        "Flagged, of the poor": share([is_flagged(score) for _, score in listed if is_poor(score)]),
        "Flagged, of the others": share([is_flagged(score) for _, score in listed if not is_poor(score)]),
    }
