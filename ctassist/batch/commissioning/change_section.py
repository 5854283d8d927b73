"""The page's comparison with an earlier run."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ctassist.batch.commissioning.change import REFERENCE_CHANGED, Pair, change_between
from ctassist.batch.commissioning.figures import COLUMNS, GROUPS, is_flagged, named, worded
from ctassist.batch.commissioning.scored import SEARCH, Result, Run, Score
from ctassist.io import html
from ctassist.metrics import mean_interval

CLEAR_CHANGE = 0.02
SHOWN = ("dice", "surface_dice_1mm", "hd95_mm", "added_path_mm", "volume_bias")


def change_section(earlier: Run, run: Run) -> str:
    change = change_between(earlier, run)
    compared = [pair for pair in change.pairs if not pair.obstacle]
    listed = sorted((pair for pair in compared if _differs(pair)), key=lambda pair: pair.difference)
    unshared = _groups(earlier) ^ _groups(run)
    others = [pair for pair in change.pairs if pair.obstacle and pair.either.group not in unshared]
    facts = [
        ("Earlier run", f"{earlier.started[:10]}, with CTAssist {earlier.version}"),
        ("Its weights", "The same" if earlier.weights == run.weights else earlier.weights),
        ("Results compared", f"{len(compared)}. Unchanged, and so not listed: {len(compared) - len(listed)}."),
        ("Unmarked candidates", "{} → {}".format(*np.sum(change.unmarked, 0)) if change.unmarked else ""),
        ("In one run only", named(title for group, title in GROUPS.items() if group in unshared)),
        ("Scans only in this run", named(case.id for case in change.new_cases)),
        ("Earlier cases not paired", str(change.gone_cases or "")),
    ]
    changed = sum(pair.obstacle == REFERENCE_CHANGED for pair in others)
    alert = f"Listed last, and not compared: {len(others)}. Of those, with a changed reference: {changed}."
    rows = [_summary(group, own) for group in GROUPS if (own := [p for p in compared if p.either.group == group])]
    legend = (
        "Cases are paired by their scans' voxels. The means are of Dice or, for the search, the share found, and each "
        f"scan counts once. The interval is a bootstrap over scans. Better and worse are by over {CLEAR_CHANGE:g}."
    )
    head = html.section(
        html.text("h2", "Change since the earlier run"),
        html.facts(facts),
        html.text("p", alert if others else "", "alert"),
        html.grid(rows),
        html.text("p", legend, "small"),
    )
    obstacles = defaultdict(list)
    for pair in others:
        obstacles[GROUPS[pair.either.group], pair.obstacle].append(pair.case.id)
    uncompared = [{"Not compared": of, "Why": why, "Cases": named(ids)} for (of, why), ids in obstacles.items()]
    return head + html.grid([_row(pair) for pair in listed]) + html.grid(uncompared)


def _groups(run: Run) -> set[str]:
    return {score.group for case in run.cases for score in case.scores}


def _summary(group: str, pairs: Sequence[Pair]) -> dict[str, str]:
    by_scan = defaultdict(list)
    for pair in pairs:
        by_scan[pair.case.scan].append((pair.either.merit - pair.difference, pair.either.merit))
    before, now = np.array([np.mean(own, 0) for own in by_scan.values()]).T
    interval = mean_interval(now - before)
    return {
        "Of": GROUPS[group],
        "Scans": str(len(now)),
        "Before": f"{before.mean():.3f}",
        "Now": f"{now.mean():.3f}",
        "Change": f"{(now - before).mean():+.3f}",
        "95% interval": "{:+.3f} to {:+.3f}".format(*interval) if interval else "too few",
        "Better": str(sum(pair.difference > CLEAR_CHANGE for pair in pairs)),
        "Worse": str(sum(pair.difference < -CLEAR_CHANGE for pair in pairs)),
    }


def _differs(pair: Pair) -> bool:
    return _cells(pair.before) != _cells(pair.now)


def _row(pair: Pair) -> dict[str, str]:
    before, now = _cells(pair.before), _cells(pair.now)
    cells = {
        key: f"{before[key] or 'none'} → {now[key] or 'none'}" if before[key] != now[key] else now[key] for key in now
    }
    return {"Case": pair.case.id, "Of": pair.either.name, **cells}


def _cells(score: Score | None) -> dict[str, str]:
    figures = score.figures if score else {}
    cells = {COLUMNS[key][0]: worded(key, figures[key]) if key in figures else "" for key in SHOWN}
    return {**cells, "Result": _standing(score) if score else ""}


def _standing(score: Score) -> str:
    if score.group == SEARCH:
        return "found" if score.merit else "missed"
    if score.result is not Result.GIVEN:
        return score.result.value
    return "flagged" if is_flagged(score) else "no flag"
