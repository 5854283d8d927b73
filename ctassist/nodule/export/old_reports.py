"""Opening a report that has no record, from what it says to any program.

Releases up to 0.5.0 wrote such reports, so the codes and sentences here are theirs, and must not follow today's.
They stored no checksum. Their signature stands if the report agrees with itself, and the nodules measure as it says.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
from pydicom import Dataset

from ctassist.errors import InputError
from ctassist.io.dicom.content import children, descendants, value, values
from ctassist.io.dicom.headers import text_of
from ctassist.io.dicom.objects import derived_uid
from ctassist.nodule.export.old_rounds import comparison_from
from ctassist.nodule.export.report_files import WITHOUT_PREDECESSORS, FoundReport
from ctassist.nodule.guidelines import FORMS, Category, Conclusions, ExamInputs, NoduleConclusions, NoduleInputs, Round
from ctassist.nodule.review.candidates import CandidateRecord, SearchRecord
from ctassist.nodule.review.editing import amend, place_axis, require_finding
from ctassist.nodule.review.finding import Annotations, Finding, number_in
from ctassist.nodule.review.records import NoduleRecord
from ctassist.nodule.review.signature import Signature
from ctassist.nodule.review.worksheet import ScanWorksheet
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.nodule.segmentation.history import History, central_voxel
from ctassist.scan import Mask, Scan
from ctassist.scan.grid import as_point

GROUP, NAME, TRACKING_UID, SITE, SIDE, HOW = "125007", "112039", "112040", "363698007", "272741003", "111002"
VOLUME, LONG, SHORT, MEAN, HU = "118565006", "103339001", "103340004", ("RID50155", "81827009"), ("112181", "112031")
EVALUATIONS, IMPRESSION, RECOMMENDATION, DUE, AMENDS = "C0034375", "121073", "121075", "111054", "121078"
OBSERVER, COMMENT, BORDER, LUNG_RADS = "121008", "121106", "112015", "RID50134"
TYPES = {"RID50151": "solid", "RID50152": "part-solid", "RID50153": "ground-glass"}
LOBES = {"45653009": "UL", "72481006": "ML", "90572001": "LL"}
SIDES = {"7771000": "left", "24028007": "right"}
RADLEX = {"1": "RID50136", "2": "RID50137", "3": "RID50138", "4A": "RID50139", "4B": "RID50140", "4X": "RID50141"}
SETTINGS = {"Lung-RADS v2022": "screening", "Fleischner 2017": "incidental", "BTS 2015": "bts"}
CANDIDATE = r"Candidate (\d+), .* at RAS (\S+), (\S+), (\S+) mm, roughly (\d+) mm, score (\d\.\d+)"
ROUNDING_MM = 0.11
LACKS = (
    "CTAssist {release} exported this report. It lacks the clicks and corrections, the decisions on candidates, the "
    "Brock model's inputs, and of the earlier rounds {rounds}. It has no checksum, so an edit in another program "
    "shows only if it contradicts the rest. The exam's results folder has everything."
)
NO_RECORD = (
    "The report {name} was changed in another program, and its record with it. The nodules are shown as it describes "
    "them now, as a draft. Its signature, its candidates and its earlier rounds are not taken over."
)
CONTRADICTS = "The report {name} contradicts itself, so it was changed in another program. Its signature is left out."
MEASURES_OTHERWISE = (
    "The nodules do not measure as the report {name} says: it or its SEG was changed, or the series is tilted or "
    "uneven. So the signature does not stand, and this is a draft that amends it."
)


def nodule_groups(report: FoundReport) -> list[Dataset]:
    """Lists the groups that have a segment. Up to 0.3.0 a resolved nodule had a group too."""
    return [group for group in descendants(report.data, GROUP) if children(group, "121191")]


def worksheet_from_content(
    report: FoundReport, scan: Scan, masks: Sequence[Mask], others: Sequence[FoundReport]
) -> ScanWorksheet:
    """`masks` are those of `nodule_groups`, and `others` the reports at hand that this one may amend."""
    worksheet, groups = ScanWorksheet(scan), _by_key(report)
    for (key, group), mask in zip(groups.items(), masks, strict=True):
        if mask.count:
            _add_nodule(worksheet, key, group, mask)
    worksheet.last_number = max([worksheet.last_number, *_numbers(report)])
    worksheet.change_exam(setting=_setting(report), inputs=_exam_inputs(report))
    if not report.is_old:
        worksheet.remarks.append(NO_RECORD.format(name=report.name))
        return worksheet
    worksheet.store_search(_unreviewed(report, scan))
    comparison = comparison_from(worksheet, groups)
    worksheet.change_exam(comparison=comparison, superseded=_superseded(report, others))
    rounds = "all but the size in the first and the last" if comparison else "all figures"
    worksheet.remarks.append(LACKS.format(release=report.release, rounds=rounds))
    if report.signature and not _agrees_with_itself(report):
        worksheet.remarks.insert(0, CONTRADICTS.format(name=report.name))
    elif report.signature:
        _sign(worksheet, report, groups)
    return worksheet


def _by_key(report: FoundReport) -> dict[str, Dataset]:
    """A nodule that its reader has named gets a number that no other has."""
    groups, spare = {}, max([0, *_numbers(report)])
    for group in nodule_groups(report):
        number = number_in(value(group, NAME))
        if not number or f"Nodule_{number}" in groups:
            number = spare = spare + 1
        groups[f"Nodule_{number}"] = group
    return groups


def _numbers(report: FoundReport) -> list[int]:
    """Gives the nodules' numbers, including those of resolved nodules."""
    return [number for number in map(number_in, values(report.data, NAME)) if number]


def _add_nodule(worksheet: ScanWorksheet, key: str, group: Dataset, mask: Mask) -> None:
    weights = "".join(values(group, HOW)[1:2])
    doubts = tuple(doubt for doubt, words in NODULE_DOUBTS.items() if words in values(group, "doubt"))
    shape_key, centre_mm = (
        mask.shape_key if weights else "",
        worksheet.scan.near(mask.box).grid.to_ras(central_voxel(mask)),
    )
    history = History(as_point(centre_mm), None, None, doubts, shape_key, (), shape_key, doubts, weights)
    record = NoduleRecord(number_in(key), history, _annotations(group))
    worksheet.add(key, value(group, NAME), mask, record)
    side = SIDES.get(value(group, SIDE))
    if side and require_finding(worksheet, key).side != side:
        worksheet.store_record(key, replace(record, annotations=replace(record.annotations, side=side)))  # type: ignore[arg-type]
    # The report has the length of an axis that was placed by hand, but not its ends.
    for kind, code in (("long", LONG), ("short", SHORT), ("solid-long", "solid-part")):
        axis, stated = require_finding(worksheet, key).axes.get(kind), value(group, code)
        if axis and stated and abs(axis.length_mm - float(stated)) > ROUNDING_MM:
            half_mm = np.subtract(axis.end_mm, axis.start_mm) * float(stated) / axis.length_mm / 2
            with suppress(InputError):
                place_axis(worksheet, key, kind, [axis.middle_mm - half_mm, axis.middle_mm + half_mm])


def _annotations(group: Dataset) -> Annotations:
    kind, rule, side = value(group, "type"), value(group, "guideline"), SIDES.get(value(group, SIDE), "")
    lobe = LOBES.get(value(group, SITE))
    inputs = NoduleInputs(
        spiculated=bool(value(group, BORDER)) or "It is spiculated" in rule,
        form=next((form for form, words in FORMS.items() if words.lower() in rule), None),
        category=_found(r"Category (\w+), set by the reader", rule) or None,  # type: ignore[arg-type]
    )
    given: dict = {"type": TYPES.get(kind, kind) or None, "lobe": side[0].upper() + lobe if side and lobe else None}
    given |= {"benign": values(group, "marked-as"), "comment": value(group, COMMENT)}
    return Annotations(**given, tracking_uid=value(group, TRACKING_UID), inputs=inputs)


def _setting(report: FoundReport) -> str | None:
    said = " ".join(text for name in ("size-band", "guideline", IMPRESSION) for text in values(report.data, name))
    return next((setting for title, setting in SETTINGS.items() if title in said), None)


def _exam_inputs(report: FoundReport) -> ExamInputs:
    impression, rules = value(report.data, IMPRESSION), " ".join(values(report.data, "guideline"))
    given: dict[str, Any] = {
        "risk": _found(r", (low|high) risk:", rules),
        "category": _found(r"category (\w+?)S?, set by the reader", impression),
        "significant_finding": _found(r"(?m)^Other significant finding: (.*)", impression),
        "recommendation": _found(r"(?m)^Recommendation by the reader: (.*)", impression),
    }
    return ExamInputs(**{name: text for name, text in given.items() if text})


def _unreviewed(report: FoundReport, scan: Scan) -> SearchRecord | None:
    candidates = []
    for number, *place, size, score in re.findall(CANDIDATE, "\n".join(values(report.data, "unreviewed"))):
        centre_mm = np.array(place, float)
        voxel = as_point(scan.index_at(centre_mm))
        candidates.append(CandidateRecord(int(number), as_point(centre_mm), voxel, float(score), float(size)))
    return SearchRecord(f"CTAssist {report.release}", 0, (), tuple(candidates)) if candidates else None


def _sign(worksheet: ScanWorksheet, report: FoundReport, groups: Mapping[str, Dataset]) -> None:
    draft, signature = worksheet.settle(), _signature(report)
    rounds = {finding.key: _with_ranges(draft.round_of(finding), groups[finding.key]) for finding in draft.entries}
    if not signature.uid:  # Those releases reported the axial mean diameter.
        rounds = {key: replace(own, sizes=own.sizes[:1]) for key, own in rounds.items()}
    signature = replace(signature, content_key=draft.content_keys()[0], rounds=rounds, follow_up=draft.follow_up)
    worksheet.change_exam(signature=signature)
    if not all(key in rounds and _measures_so(draft.finding(key), rounds[key], each) for key, each in groups.items()):
        amend(worksheet)
        worksheet.remarks.insert(0, MEASURES_OTHERWISE.format(name=report.name))


def _with_ranges(measured: Round, group: Dataset) -> Round:
    numbers = [float(each) for each in re.findall(r"(?<!m)\d+\.?\d*", value(group, "range"))]
    if len(numbers) == 2:  # It is cut off, so they have no upper end.
        numbers = [numbers[0], math.inf, numbers[1], math.inf]
    if len(numbers) != 4:
        return measured.without_ranges()
    return replace(measured, diameter_range_mm=(numbers[0], numbers[1]), volume_range_mm3=(numbers[2], numbers[3]))


def _measures_so(finding: Finding, signed: Round, group: Dataset) -> bool:
    return (
        abs(signed.volume_mm3 - float(value(group, VOLUME))) <= 0.51
        and abs(finding.nodule.mean_hu - float(value(group, *HU))) <= 0.51
        and abs(signed.mean_diameter_mm - float(value(group, *MEAN))) <= ROUNDING_MM
    )


def _signature(report: FoundReport) -> Signature:
    """Gives the signature with its conclusions, which is all that a superseded one needs."""
    verifier = report.data.VerifyingObserverSequence[0]
    name, organisation = verifier.VerifyingObserverName, text_of(verifier, "VerifyingOrganization")
    words = " ".join(filter(None, (name.name_prefix, name.given_name, name.middle_name, name.family_name)))
    return Signature(
        name=", ".join(filter(None, (words, name.name_suffix))),
        organisation="" if organisation == "Not stated" else organisation,
        time=report.time.isoformat(),
        content_key="",
        uid="" if report.release in WITHOUT_PREDECESSORS else derived_uid(report.uid),
        release=report.release,
        conclusions=_conclusions(report),
        numbers=tuple(_numbers(report)),
        restored_from=(text_of(report.data, "SeriesInstanceUID"), report.uid),
    )


def _conclusions(report: FoundReport) -> Conclusions:
    nodules, exam = {}, _evaluations(report)
    for key, group in _by_key(report).items():
        rule = value(group, "guideline")
        brock = _found(r"Brock risk (\d+\.\d)%", rule)
        nodules[key] = NoduleConclusions(
            value(group, "category"),
            rule,
            value(group, "size-band"),
            float(brock) if brock else None,
            value(group, "change"),
        )
    categories = [Category(own.category) for own in nodules.values() if own.category]
    highest = max(categories, key=list(Category).index, default=None)
    lines = [line for line in value(exam, IMPRESSION).splitlines() if line != "The reader reports no lung nodules."]
    return Conclusions(
        category=value(exam, "category"),
        recommendation=value(exam, RECOMMENDATION),
        due=date.fromisoformat(value(exam, DUE)).isoformat() if value(exam, DUE) else "",
        leading=tuple(key for key, own in nodules.items() if own.category == highest),
        impression=tuple(lines),
        nodules=nodules,
    )


def _superseded(report: FoundReport, others: Sequence[FoundReport]) -> tuple[Signature, ...]:
    """Of a version whose report is not at hand, only the last is known: by its reader, its time and its category."""
    notice = re.search(r"that (.+) signed on (\S+ \d\d:\d\d)(?:, as Lung-RADS (\w+))?\.", value(report.data, AMENDS))
    if not notice:
        return ()
    at_hand = {each.uid: each for each in others if each.is_old and each.signature and _agrees_with_itself(each)}
    name, minute, category = notice.groups("")
    last = Signature(name, "", minute.replace(" ", "T"), "", derived_uid(report.uid), "", Conclusions(category))
    signatures: list[Signature] = []
    for uids in report.replaces[: max((report.number - 301) // 10, 1)]:
        unknown = replace(last, name="an earlier reader", conclusions=Conclusions()) if signatures else last
        signatures.append(_signature(at_hand[uids[1]]) if uids[1] in at_hand else replace(unknown, restored_from=uids))
    return tuple(reversed(signatures))


def _agrees_with_itself(report: FoundReport) -> bool:
    """The state, the reader, each category and the recommendation stand in a report twice or more."""
    data, exam = report.data, _evaluations(report)
    category, impression = value(exam, "category"), value(exam, IMPRESSION)
    agreed = [
        "draft" not in report.title and data.get("VerificationFlag") == "VERIFIED",
        value(data, OBSERVER) == str(data.VerifyingObserverSequence[0].VerifyingObserverName),
        _found(r"Lung-RADS v2022 category (\w+)", impression) == category,
        value(exam, RECOMMENDATION) in impression,
    ]
    for holder in (exam, *nodule_groups(report)):
        own = value(holder, "category").removesuffix("S")
        agreed.append(value(holder, LUNG_RADS) in ("", "RID50710", RADLEX.get(own)))
        agreed.append(
            holder is exam or not own or bool(re.search(rf"(Category|:) {own}[,.]", value(holder, "guideline")))
        )
    return all(agreed)


def _evaluations(report: FoundReport) -> Dataset:
    return next(iter(children(report.data, EVALUATIONS)), Dataset())


def _found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else ""
