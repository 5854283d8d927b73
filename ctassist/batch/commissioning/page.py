"""The report's page. It holds the cases' IDs, and no name, path or face."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ctassist.batch.commissioning import sections
from ctassist.batch.commissioning.change_section import change_section
from ctassist.batch.commissioning.figures import GROUPS, Listed, by_group, is_flagged, is_poor, named, poor_dice, worded
from ctassist.batch.commissioning.published import PUBLISHED
from ctassist.batch.commissioning.scored import CLICK, PAGE, SEARCH, Result, Run, Score, read_case
from ctassist.batch.output.outcome import BatchResult, ReviewState, Status
from ctassist.batch.settings import JobName, Settings
from ctassist.io import html
from ctassist.io.picture import NOTICE
from ctassist.scan.agreement import PATH_TOLERANCE_MM

FEW_SCANS, WORST = 20, 6
TITLES = {JobName.OPTIC: "organs of the head", JobName.NODULE: "lung nodules"}
UNREAD = "Could not be scored, and are in no figure: {} of {} cases with a reference. The remarks say why."
FEW = "Fewer than {} scans{}: the figures are rough, and can miss a fault that strikes one patient in ten."
NO_RESULT = "No result, so 0 for all that its reference holds"
METHOD = (
    "The automatic result is scored, never one that someone has edited. Where the reference has a structure and "
    "CTAssist gave none, Dice is 0, the distance infinite, the volume bias -100%, and the whole outline is added path.",
    "Surface Dice (after Nikolov et al.) is the share of both surfaces' area within the tolerance of the other, over "
    "the voxels' faces. The 95% distance is over the surface voxels of both masks together. The added path (after "
    f"Vaassen et al.) is the length of the reference's outlines that lies over {PATH_TOLERANCE_MM:g} mm from ours on "
    "the same axial slice. Where the scan cuts an organ, the cut is no surface.",
    "References that began as CTAssist's contours, and patients that the weights were trained on, flatter the figures.",
)


def write_page(result: BatchResult, run: Run, earlier: Run | None, settings: Settings) -> None:
    groups = by_group(run)
    outlines = {group: listed for group, listed in groups.items() if group != SEARCH}
    parts = [
        _head(result, run, settings, groups),
        _counts(run),
        sections.spread(outlines, _on_published(run, outlines)),
        sections.sizes(groups.get(CLICK, [])),
        sections.search(groups.get(SEARCH, []), run, _on_published(run, [SEARCH])),
        sections.flags(outlines),
        _worst(result, run),
        change_section(earlier, run) if earlier else "",
        _remarks(result, run),
        html.section(html.text("h2", "Method"), *(html.text("p", text, "small") for text in METHOD)),
    ]
    html.write_page(result.folder / PAGE, f"CTAssist commissioning report: {TITLES[settings.job]}", parts)


def _head(result: BatchResult, run: Run, settings: Settings, groups: Mapping[str, Sequence[Listed]]) -> str:
    outcomes = [outcome for outcome in result.outcomes if outcome.status is not Status.SKIPPED]
    statuses = Counter(outcome.status for outcome in outcomes)
    scans = len({case.scan for case in run.cases if case.is_in_figures})
    unread = [case.id for case in run.cases if not case.is_in_figures]
    worked_on = sum(outcome.review is not ReviewState.DRAFT for outcome in outcomes)
    facts = [
        ("Run", f"{run.started[:10]}, with CTAssist {run.version}"),
        ("Weights", run.weights),
        ("Options", "--force" if settings.force else ""),
        ("Names", ", ".join(f"{name} = {structure}" for name, structure in (settings.names or {}).items())),
        ("Cases", f"{len(outcomes)}: {', '.join(f'{statuses[each]} {each}' for each in Status if statuses[each])}"),
        ("With a reference", f"{len(run.cases)}. Different scans in the figures: {scans}."),
        ("Reviewed or edited", f"{worked_on}. Their automatic results are scored." if worked_on else ""),
    ]
    alerts = []
    if unread:
        alerts.append(UNREAD.format(len(unread), len(run.cases)))
    few = [GROUPS[group] for group, listed in groups.items() if len({case for case, _ in listed}) < FEW_SCANS]
    if not scans:
        alerts.append("Nothing could be scored. If the references use other names or label values, give --name.")
    elif scans < FEW_SCANS or few:
        alerts.append(FEW.format(FEW_SCANS, "" if scans < FEW_SCANS else f" for {named(few)}"))
    return html.text("p", NOTICE, "small") + html.facts(facts) + "".join(html.text("p", a, "alert") for a in alerts)


def _counts(run: Run) -> str:
    counts: dict[str, Counter[Result]] = defaultdict(Counter)
    for case in run.cases:
        for score in case.scores:
            counts[score.group][score.result] += 1
    rows = []
    for group in filter(counts.__contains__, GROUPS):
        own = counts[group]
        rows.append(
            {
                "Of": GROUPS[group],
                "In the figures": str(own.total() - own[Result.NOT_SCORED]),
                "Drawn or found": str(own[Result.GIVEN]),
                "Withheld, refused or missed": str(own[Result.WITHHELD]),
                "Whole case refused or failed": str(own[Result.NO_RESULT]),
                "No usable reference": str(own[Result.NOT_SCORED]),
            }
        )
    unclicked = sum(case.unclicked for case in run.cases)
    note = f"Nodules in the references that had no click, or none that was scored: {unclicked}." if unclicked else ""
    return html.section(html.text("h2", "What was scored"), html.grid(rows), html.text("p", note)) if rows else ""


def _on_published(run: Run, groups: Sequence[str] | Mapping[str, object]) -> str:
    """Says so if the published figures are not those of the weights that were run."""
    others = [g for g in groups if g in PUBLISHED and not all(digest in run.weights for digest in PUBLISHED[g].weights)]
    text = "The published figures are those of the shipped weights. This batch ran with other weights."
    return html.text("p", text if others else "", "alert")


def _worst(result: BatchResult, run: Run) -> str:
    """The drawn contours come first, since a wrong one does more harm than a missing one."""
    ranked = []
    for case in run.cases:
        for index, score in enumerate(case.scores):
            if score.figures and not (score.group == SEARCH and score.merit):
                ranked.append((_rank(score), case, index))
    ranked.sort(key=lambda each: each[0])
    drawn = [each for each in ranked if each[1].scores[each[2]].result is Result.GIVEN]
    missing = [each for each in ranked if each[1].scores[each[2]].result is not Result.GIVEN]
    figures = []
    for _, case, index in drawn[:WORST] + missing[:WORST]:
        stored = read_case(result.folder, case.key)
        if stored:
            figures.append((stored[1][index], f"{case.id}, {_caption(case.scores[index])}"))
    if not figures:
        return ""
    rows = [html.pictures(figures[start : start + 2], "half") for start in range(0, len(figures), 2)]
    key = html.text("p", "Green is the reference, and yellow is CTAssist.", "small")
    return html.section(html.text("h2", "The worst"), key, rows[0]) + "".join(rows[1:])


def _rank(score: Score) -> tuple[bool, float]:
    """Of the missing ones, a large nodule is worse than a small one, and a withheld organ says more than a failure."""
    if score.result is Result.GIVEN:
        return not is_poor(score), (score.merit - 1) / (1 - poor_dice(score.group))
    size_mm = score.figures.get("reference_diameter_mm", score.figures.get("reference_long_axis_mm", 0))
    return score.result is Result.NO_RESULT, -size_mm


def _caption(score: Score) -> str:
    if score.result is not Result.GIVEN:
        words = {SEARCH: "missed by the search", CLICK: "refused"}.get(score.group, "withheld")
        return f"{score.name}: {words if score.result is Result.WITHHELD else 'the case has no result'}"
    dice, distance, bias = (worded(key, score.figures[key]) for key in ("dice", "hd95_mm", "volume_bias"))
    flag = "flagged" if is_flagged(score) else "not flagged"
    return f"{score.name}: Dice {dice}, 95% distance {distance} mm, volume {bias}, {flag}"


def _remarks(result: BatchResult, run: Run) -> str:
    """Names each case that is left out of a figure, counts as 0, or has a suspect reference."""
    cases = defaultdict(list)
    for subject, remark, case_id in _remarked(result, run):
        cases[subject, remark].append(case_id)
    rows = [{"Of": subject, "Remark": remark, "Cases": named(ids)} for (subject, remark), ids in cases.items()]
    return html.section(html.text("h2", "Remarks on cases"), html.grid(rows)) if rows else ""


def _remarked(result: BatchResult, run: Run) -> Iterator[tuple[str, str, str]]:
    scored = {case.id: case for case in run.cases}
    for outcome in result.outcomes:
        case = scored.get(outcome.id)
        if case and case.problem:
            yield "Case", f"{NO_RESULT if case.is_in_figures else 'Not scored'}: {case.problem}", case.id
        elif not case and outcome.status is not Status.SKIPPED:
            refusal = outcome.message if outcome.status in (Status.REFUSED, Status.FAILED) else ""
            yield "Case", f"Not scored: it has no reference. {refusal}".strip(), outcome.id
    for group, title in GROUPS.items():
        for case in run.cases:
            for score in case.scores:
                if score.group == group and score.result is Result.WITHHELD and group != SEARCH:
                    yield title, " ".join(filter(None, ["Nothing drawn, so 0.", score.note, *score.doubts])), case.id
                elif score.group == group and score.note:
                    yield title, score.note, case.id
