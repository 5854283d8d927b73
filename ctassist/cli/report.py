"""`ctassist report`: describing, comparing and signing off the results of `ctassist nodule`."""

import argparse
from enum import StrEnum
from pathlib import Path

from ctassist import nodule
from ctassist.cli.nodule import say_assessment
from ctassist.cli.options import (
    Commands,
    add_input,
    add_weights,
    natural,
    point,
    positive_int,
    read_input,
    say_written,
)
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.results_folder import PRIOR
from ctassist.io.source_file import Source
from ctassist.nodule import ScanWorksheet
from ctassist.nodule.export.folder import refresh_prior, written_names
from ctassist.nodule.export.other_segs import segs_with
from ctassist.nodule.export.prior_folder import catch_up, find_prior_results, follow_prior, has_prior_changed
from ctassist.nodule.export.read_folder import (
    compared_scan_key,
    holding_results,
    holds_only_dicom,
    holds_results,
    is_results_of,
    last_opened,
    note_opened,
    read_with_its_ct,
    results_folder,
)
from ctassist.nodule.export.restore import folder_with_report
from ctassist.nodule.guidelines import Category, Form, Risk, Setting, Sex
from ctassist.nodule.lungs import Side
from ctassist.nodule.measurement.appearance import NoduleType
from ctassist.nodule.review.comparing import (
    compared_nodules,
    confirm_all,
    measure_in_retrospect,
    prior_key_of,
    set_counterpart,
    set_interval,
    set_unmatched,
)
from ctassist.nodule.review.editing import adopt_unlisted, key_of, place_axis
from ctassist.nodule.review.finding import AxisKind, BenignFeature, Lobe
from ctassist.scan import Scan
from ctassist.worker.job import run_job

NONE = "none"
OF_OTHER_SERIES = ("report_of_other_series", "seg_of_other_series", "restore_needs_dicom")
ANSWERS = {"yes": True, "no": False, NONE: None}


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("report", allow_abbrev=False)
    add_input(parser)
    help_text = "the folder that 'ctassist nodule' wrote, or one with the DICOM SEG and report"
    parser.add_argument("results", type=Path, metavar="RESULTS", help=help_text)
    parser.add_argument("--setting", choices=_values(Setting), help="which guideline applies")
    parser.add_argument("--no-nodules", action="store_true", help="start the results of a CT that shows no nodule")
    help_text = "list a segment that was drawn by hand, or that is in a DICOM SEG in RESULTS"
    parser.add_argument("--adopt", action="append", default=[], metavar="NAME", help=help_text)
    help_text = "another program's DICOM SEG: list its segments, or those that --adopt names"
    parser.add_argument("--seg", type=Path, metavar="FILE", help=help_text)
    parser.set_defaults(run=_run)

    group = parser.add_argument_group("the candidates of 'ctassist nodule --find', by their numbers")
    for name, help_text in (
        ("--accept", "outline them, and list them as nodules"),
        ("--reject", "they are not nodules"),
        ("--reopen", "make them unreviewed again, which deletes the nodule of an accepted one"),
    ):
        group.add_argument(
            name, type=positive_int, nargs="+", action="extend", default=[], metavar="NUMBER", help=help_text
        )

    group = parser.add_argument_group("one nodule")
    group.add_argument("--nodule", type=int, metavar="NUMBER", help="which one; needed if there are several")
    group.add_argument("--type", choices=_values(NoduleType), help="confirm its type")
    group.add_argument("--lobe", choices=_values(Lobe), help="its lobe; a suggested one counts only once given")
    group.add_argument("--side", choices=_values(Side), help="overrule the measured side")
    group.add_argument("--benign", choices=_values(BenignFeature), nargs="+")
    group.add_argument("--comment")
    help_text = "it is a nodule and you have checked its outline, which settles its doubts"
    group.add_argument("--checked", nargs="?", const="yes", choices=("yes", "no"), help=help_text)
    group.add_argument("--axis", choices=_values(AxisKind)[:-1], help="place it, or without --from and --to reset it")
    group.add_argument("--from", dest="start", type=point, metavar="R,A,S")
    group.add_argument("--to", dest="end", type=point, metavar="R,A,S")
    group.add_argument("--counterpart", metavar="WHAT", help="a prior nodule's number, 'new' or 'outside-prior'")
    group.add_argument("--in-retrospect", action="store_true", help="outline it in the prior, where none was found")
    group.add_argument("--at", type=point, metavar="R,A,S", help="the same at this point of the prior")
    group.add_argument("--delete", action="store_true", help="remove it from the results")
    group.add_argument("--spiculated", nargs="?", const="yes", choices=("yes", "no"))
    group.add_argument("--form", choices=_values(Form), help="an airway nodule or a cyst, for Lung-RADS")
    group.add_argument("--prior-category", choices=_values(Category), help="its Lung-RADS category last time")
    group.add_argument("--category", choices=_values(Category), help="your own, in place of the proposal")

    group = parser.add_argument_group("the patient and the exam")
    group.add_argument("--risk", choices=_values(Risk), help="for Fleischner")
    help_text = "this and the next three give the Brock risk; 0 goes back to the header's"
    group.add_argument("--age", type=natural, metavar="YEARS", help=help_text)
    group.add_argument("--sex", choices=_values(Sex))
    group.add_argument("--family-history", nargs="?", const="yes", choices=ANSWERS, help="of lung cancer")
    group.add_argument("--emphysema", nargs="?", const="yes", choices=ANSWERS)
    group.add_argument("--exam-category", choices=_values(Category), help="your own, such as 0 or 4X")
    group.add_argument("--significant", metavar="TEXT", help="another significant finding, which adds S")
    group.add_argument("--recommendation", metavar="TEXT", help="your own, in place of the proposal")

    group = parser.add_argument_group("follow-up")
    group.add_argument("--prior", type=Path, metavar="CT", help="propose each nodule's counterpart in this scan")
    group.add_argument("--prior-series", metavar="SERIES")
    help_text = f"the last exam's results, which bring all earlier rounds; not needed if RESULTS/{PRIOR} holds them"
    group.add_argument("--prior-results", type=Path, metavar="FOLDER", help=help_text)
    group.add_argument("--interval", type=float, metavar="DAYS", help="in place of the study dates")
    group.add_argument("--same-patient", action="store_true", help="although the headers or the lungs differ")
    group.add_argument("--confirm", action="store_true", help="accept the proposals of an earlier --prior")
    add_weights(group)

    group = parser.add_argument_group("sign-off")
    group.add_argument("--reviewed-by", metavar="NAME")
    group.add_argument("--amend", action="store_true", help="reopen signed results; any edit does that too")
    help_text = "sign although Fleischner or BTS gives no single recommendation"
    group.add_argument("--no-recommendation", action="store_true", help=help_text)
    group.add_argument("--organisation", default="")


def _values(kind: type[StrEnum]) -> list[str]:
    return [*(member.value for member in kind), NONE]


def _given(choice: str) -> str | None:
    return None if choice == NONE else choice


def _run(options: argparse.Namespace) -> int:
    options.in_retrospect |= options.at is not None
    compares = _compares(options)
    if options.confirm and (compares or options.in_retrospect):
        raise InputError("confirm_later")
    scan = read_input(options)
    prior_folder = options.results / PRIOR
    with holding_results(options.results):
        remarks = refresh_prior(options.results)
        is_new = not holds_results(options.results)
        worksheet = _open(scan, options, is_new)
        for remark in worksheet.remarks:
            print(remark)
        if options.prior_results and not compares and holds_results(options.prior_results):
            prior = _read_prior_results(options.prior_results)
            remarks += catch_up(prior, options.prior_results, must=options.reviewed_by is not None)
            worksheet.store_prior(prior)
        elif not compares:
            remarks += follow_prior(worksheet, options.results, must=options.reviewed_by is not None)
        if options.amend:
            nodule.amend(worksheet)
        _adopt(worksheet, options)
        _decide(worksheet, options)
        _edit_exam(worksheet, options)
        _edit_nodule(worksheet, options)
        # Comparing may give the nodule its counterpart's number.
        is_answered = options.counterpart or options.in_retrospect
        answered = key_of(worksheet, options.nodule) if is_answered and worksheet.records() else None
        changed_prior = _compare(worksheet, options) if compares else None
        if options.setting:  # In place of the prior's, also if it is none.
            nodule.set_setting(worksheet, _given(options.setting))
        _answer_proposals(worksheet, options, answered)
        if options.no_nodules and worksheet.records():
            raise InputError("has_nodules", path=str(options.results))
        if is_new and not options.no_nodules and _is_blank(worksheet):
            raise InputError("needs_no_nodules", path=str(options.results))
        if options.reviewed_by is not None:
            _sign(worksheet, options)
        run_job(nodule.locate(worksheet))
        source = Source(options.input, options.series) if is_new else None
        remarks += nodule.write_results(options.results, worksheet, source=source, prior=changed_prior)
    if changed_prior:
        remarks.append(f"The counterparts that were outlined in the prior are in {prior_folder}.")
    say_assessment(worksheet.assessment())
    say_written(options.results, written_names(options.results), remarks)
    return 0


def _is_blank(worksheet: ScanWorksheet) -> bool:
    """Tells whether this run has started results that list nothing, and so would pass for a normal exam."""
    return last_opened(worksheet)[0] is None and not (worksheet.records() or worksheet.assessment().gone)


def _sign(worksheet: ScanWorksheet, options: argparse.Namespace) -> None:
    """Asks for a missing recommendation, as the panel does. A refusal leaves the folder as it was."""
    draft = worksheet.settle()
    nodule.sign(worksheet, options.reviewed_by, options.organisation)
    if draft.signature is None and worksheet.assessment().advice.needs_reader and not options.no_recommendation:
        reasons = [f"{draft.finding(key).name}: {draft.rule(draft.finding(key))}" for key in draft.without_category]
        raise InputError("needs_recommendation", reasons=" ".join(reasons) or draft.impression()[-1])


def _compares(options: argparse.Namespace) -> bool:
    """--prior-results alone compares with the CT that they name, unless that is the prior already."""
    if options.prior or not options.prior_results:
        return bool(options.prior)
    if holds_only_dicom(options.prior_results):
        return find_prior_results(options.results) != options.prior_results.resolve() or has_prior_changed(
            options.results
        )
    compared = compared_scan_key(options.results)
    return compared is None or compared != results_folder(options.prior_results).scan_key()


def _read_prior_results(folder: Path) -> ScanWorksheet:
    if not (holds_results(folder) or holds_only_dicom(folder)):
        raise InputError("not_found", path=str(folder))
    try:
        return read_with_its_ct(folder)
    except InputError as error:
        if error.kind == "which_ct":
            raise InputError("which_prior_ct", path=str(folder)) from error
        raise


def _open(scan: Scan, options: argparse.Namespace, is_new: bool) -> ScanWorksheet:
    """Opens the results. A mistyped folder must not pass for a CT without nodules, so a new one has to be asked for."""
    may_start = options.no_nodules or options.prior or options.prior_results or options.seg
    if is_new and may_start and not holds_only_dicom(options.results):
        return ScanWorksheet(scan)
    try:
        return nodule.read_results(options.results, scan)
    except InputError as error:
        is_adopting = error.kind == "only_a_seg" and (options.adopt or options.seg)
        if not (is_adopting or (may_start and error.kind in OF_OTHER_SERIES)):
            raise
    worksheet = ScanWorksheet(scan)
    if is_adopting:
        note_opened(worksheet, options.results)
    return worksheet


def _adopt(worksheet: ScanWorksheet, options: argparse.Namespace) -> None:
    if options.seg:
        nodule.adopt_seg(worksheet, options.seg, options.adopt)
        return
    for name in options.adopt:
        segs = [] if name in worksheet.unlisted else segs_with(name, options.results, worksheet.scan)
        if len(segs) > 1:
            raise InputError("which_seg", name=name)
        if segs:
            nodule.adopt_seg(worksheet, segs[0], [name])
        else:
            adopt_unlisted(worksheet, name)


def _decide(worksheet: ScanWorksheet, options: argparse.Namespace) -> None:
    numbers = [*set(options.reopen), *set(options.reject), *set(options.accept)]
    for number in numbers:
        if numbers.count(number) > 1:
            raise InputError("two_decisions", number=number)
    for number in options.reopen:
        nodule.reopen(worksheet, number)
    for number in options.reject:
        nodule.reject(worksheet, number)
    outliner = nodule.Outliner(options.weights)
    for number in options.accept:
        key = run_job(nodule.accept(worksheet, outliner, number))
        print(f"Candidate {number} is {worksheet.name(key)}.")


def _edit_exam(worksheet: ScanWorksheet, options: argparse.Namespace) -> None:
    inputs: dict[str, object] = {}
    for name, choice in (("risk", options.risk), ("sex", options.sex), ("category", options.exam_category)):
        if choice:
            inputs[name] = _given(choice)
    for name, answer in (("family_history", options.family_history), ("emphysema", options.emphysema)):
        if answer:
            inputs[name] = ANSWERS[answer]
    for name, text in (("significant_finding", options.significant), ("recommendation", options.recommendation)):
        if text is not None:
            inputs[name] = text
    if options.age is not None:
        inputs["age_years"] = options.age or None
    nodule.describe_exam(worksheet, **inputs)


def _edit_nodule(worksheet: ScanWorksheet, options: argparse.Namespace) -> None:
    annotations: dict[str, object] = {}
    for name in ("type", "lobe", "side", "form", "prior_category", "category"):
        if getattr(options, name):
            annotations[name] = _given(getattr(options, name))
    if options.spiculated:
        annotations["spiculated"] = ANSWERS[options.spiculated]
    if options.benign:
        annotations["benign"] = [feature for feature in BenignFeature if feature in options.benign]
    if options.comment is not None:
        annotations["comment"] = options.comment
    if annotations:
        nodule.describe(worksheet, key_of(worksheet, options.nodule), **annotations)
    ends_mm = [end for end in (options.start, options.end) if end]
    if options.axis or ends_mm:
        place_axis(worksheet, key_of(worksheet, options.nodule), options.axis or "", ends_mm or None)
    if options.checked:
        nodule.check_outline(worksheet, key_of(worksheet, options.nodule), options.checked == "yes")
    if options.delete:
        worksheet.remove(key_of(worksheet, options.nodule))


def _compare(worksheet: ScanWorksheet, options: argparse.Namespace) -> ScanWorksheet | None:
    """Compares with --prior. Returns the prior if its results lie within these, and have gained a nodule."""
    folder = options.prior_results
    scan = read_scan(options.prior, options.prior_series) if options.prior else _read_prior_results(folder).scan
    own_folder = options.results / PRIOR
    is_own = is_results_of(own_folder, scan)
    if is_own and folder and folder.resolve() != own_folder.resolve():
        raise InputError("two_prior_results", path=str(own_folder))
    folder = own_folder if is_own else folder
    if folder is None:
        # A study from an archive brings its results along.
        folder = folder_with_report(scan, own_folder, options.prior)
        if folder:
            print(f"The prior's results are taken from the DICOM report in {folder}.")
    prior = nodule.read_results(folder, scan) if folder else ScanWorksheet(scan)
    for remark in prior.remarks:
        print(f"The prior: {remark}")
    for remark in catch_up(prior, folder, must=options.reviewed_by is not None) if folder else ():
        print(remark)
    unreviewed = prior.assessment().unreviewed
    if unreviewed:
        print(f"The prior's unreviewed candidates are not compared: {', '.join(each.name for each in unreviewed)}.")
    if not folder and compared_nodules(worksheet, scan):
        raise InputError("needs_prior_results")
    listed = prior.records().keys()
    outliner = nodule.Outliner(options.weights)
    run_job(nodule.compare(worksheet, prior, outliner, options.interval, options.same_patient, read_only=not is_own))
    return prior if is_own and prior.records().keys() != listed else None


def _answer_proposals(worksheet: ScanWorksheet, options: argparse.Namespace, key: str | None) -> None:
    if options.interval is not None:
        set_interval(worksheet, options.interval)
    if options.in_retrospect:
        key, outliner = key or key_of(worksheet, options.nodule), nodule.Outliner(options.weights)
        run_job(measure_in_retrospect(worksheet, outliner, key, options.at))
    if options.counterpart:
        key = key or key_of(worksheet, options.nodule)
        if options.counterpart.isdecimal():
            set_counterpart(worksheet, key, prior_key_of(worksheet, key, int(options.counterpart)))
        else:
            set_unmatched(worksheet, key, options.counterpart)
    if options.confirm:
        confirm_all(worksheet)
