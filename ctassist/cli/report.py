"""`ctassist report`: describing, comparing and signing off the results of `ctassist nodule`."""

import argparse
from dataclasses import replace
from pathlib import Path

from ctassist.cli.nodule import say_study
from ctassist.cli.options import Commands, add_input, add_weights, point, read_input, say_written
from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.read import read_scan
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import AXES, BENIGN, LOBES, Finding, require_axis
from ctassist.nodule.assessment.follow_up import Match
from ctassist.nodule.assessment.guidelines import SETTINGS
from ctassist.nodule.assessment.jobs import compare
from ctassist.nodule.assessment.links import link_to
from ctassist.nodule.export.folder import MASKS, OUTPUTS, entry_of, read_study, write_study
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.measurement.axes import Axis
from ctassist.scan.scan import Scan

NONE = "none"


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("report", help="describe, compare and sign off nodules", allow_abbrev=False)
    add_input(parser)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the folder that 'ctassist nodule' wrote")
    parser.add_argument("--setting", choices=[*SETTINGS, NONE], help="whose size bands to give")
    parser.set_defaults(run=_run)

    group = parser.add_argument_group("one nodule")
    group.add_argument("--nodule", type=int, metavar="NUMBER", help="which one; needed if there are several")
    group.add_argument("--type", choices=[*TYPES, NONE], help="confirm its type")
    group.add_argument("--lobe", choices=[*LOBES, NONE])
    group.add_argument("--benign", choices=[*BENIGN, NONE], nargs="+", help="any of these withholds the size band")
    group.add_argument("--comment")
    group.add_argument("--axis", choices=AXES, help="place this axis by hand, or without --from and --to reset it")
    group.add_argument("--from", dest="start", type=point, metavar="R,A,S")
    group.add_argument("--to", dest="end", type=point, metavar="R,A,S")
    group.add_argument("--counterpart", metavar="WHAT", help="a prior nodule's number, 'new' or 'outside-prior'")

    group = parser.add_argument_group("follow-up")
    group.add_argument("--prior", type=Path, metavar="CT", help="propose each nodule's counterpart in this scan")
    group.add_argument("--prior-series", metavar="SERIES")
    group.add_argument("--prior-results", type=Path, metavar="FOLDER", help="its results, which are only read")
    group.add_argument("--interval", type=float, metavar="DAYS", help="in place of the study dates")
    group.add_argument("--same-patient", action="store_true", help="although the patient IDs differ")
    group.add_argument("--confirm", action="store_true", help="accept the proposals of an earlier --prior")
    add_weights(group)

    group = parser.add_argument_group("sign-off")
    group.add_argument("--reviewed-by", metavar="NAME")
    group.add_argument("--organisation", default="")


def _run(options: argparse.Namespace) -> int:
    scan, is_new = read_input(options), options.prior and not any((options.results / name).exists() for name in OUTPUTS)
    study = Assessment(StudyInfo.of(scan), ()) if is_new else read_study(options.results, scan)
    listed = len(study.entries)
    if options.setting:
        study = replace(study, setting=_given(options.setting))
    if any(getattr(options, name) is not None for name in ("type", "lobe", "benign", "comment", "axis")):
        chosen = _chosen(study, options.nodule)
        entries = (_described(entry, options) if entry is chosen else entry for entry in study.entries)
        study = replace(study, entries=tuple(entries))
    study = _followed_up(study, scan, options)
    if options.reviewed_by is not None:
        study = study.reviewed_by(options.reviewed_by, options.organisation)
    remarks = write_study(options.results, study, scan, masks=is_new or len(study.entries) > listed)
    say_study(study)
    say_written(options.results, [name for name in OUTPUTS if name != MASKS], remarks)
    return 0


def _given(choice: str) -> str | None:
    return None if choice == NONE else choice


def _chosen(study: Assessment, number: int | None) -> Finding:
    if number is None and len(study.entries) != 1:
        raise InputError("which_nodule")
    return study.entries[0] if number is None else study.entry(f"Nodule_{number}")


def _described(entry: Finding, options: argparse.Namespace) -> Finding:
    changes = {name: _given(getattr(options, name)) for name in ("type", "lobe") if getattr(options, name)}
    notes = replace(entry.notes, **changes)  # type: ignore[arg-type]
    if options.benign:
        notes = replace(notes, benign=tuple(mark for mark in BENIGN if mark in options.benign))
    if options.comment is not None:
        notes = replace(notes, comment=options.comment)
    dragged = {kind: axis for kind, axis in entry.dragged.items() if kind != options.axis}
    if options.axis and (options.start or options.end):
        if not (options.start and options.end):
            raise InputError("bad_axis")
        dragged[options.axis] = Axis.between(options.start, options.end)
        require_axis(dragged[options.axis], entry.nodule)
    return entry_of(entry.key, entry.name, entry.nodule.with_mask(entry.nodule.mask), notes, dragged)


def _followed_up(study: Assessment, scan: Scan, options: argparse.Namespace) -> Assessment:
    prior = None
    if options.prior:
        if options.confirm:
            raise InputError("confirm_later")
        prior_scan = read_scan(options.prior, options.prior_series)
        prior = (
            read_study(options.prior_results, prior_scan)
            if options.prior_results
            else Assessment(StudyInfo.of(prior_scan), ())
        )
        study, prior = compare(study, scan, prior, prior_scan, options.interval, options.same_patient, options.weights)
    if not (options.counterpart or options.confirm or options.interval is not None):
        return study
    follow_up = study.follow_up
    if follow_up is None:
        raise InputError("no_comparison")
    if options.interval is not None:
        follow_up = follow_up.with_interval(options.interval)
    if options.counterpart:
        entry, key = _chosen(study, options.nodule), f"Nodule_{options.counterpart}"
        if not options.counterpart.isdecimal():
            chosen = follow_up.unmatched(entry.key, options.counterpart)
        elif prior:
            chosen = link_to("matched", entry, prior, prior.entry(key))
        else:
            chosen = replace(_link_of_prior(follow_up.links, key), status="matched", current=entry.key)
        follow_up = follow_up.confirming(chosen)
    return replace(study, follow_up=follow_up.all_confirmed() if options.confirm else follow_up)


def _link_of_prior(links: tuple[Match, ...], key: str) -> Match:
    if link := next((link for link in links if link.prior == key), None):
        return link
    raise InputError("no_such_nodule", name=key)
