"""`ctassist nodule` and `ctassist demo`."""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctassist.cli.options import (
    Commands,
    add_data,
    add_find,
    add_input,
    add_output_folder,
    add_weights,
    point,
    read_input,
    say_written,
)
from ctassist.errors import ClickError, InputError, NoNoduleError
from ctassist.io import read_scan
from ctassist.io.picture import NOTICE
from ctassist.io.results_folder import PRIOR
from ctassist.io.source_file import Source
from ctassist.nodule import Assessment, Outliner, Request, ScanWorksheet, read_results, segment_all, write_results
from ctassist.nodule.export.folder import refresh_prior, require_new_results, written_names
from ctassist.nodule.export.picture import summary
from ctassist.nodule.export.prior_folder import follow_prior
from ctassist.nodule.export.read_folder import holding_results, holds_results, is_results_of
from ctassist.nodule.export.restore import folder_with_report
from ctassist.nodule.export.text import NOT_READ, alerts, candidate_line, ranges, search_line, suggestions
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.review.comparing import require_pair
from ctassist.nodule.review.editing import add_nodules
from ctassist.nodule.review.searching import find_in_both
from ctassist.nodule.segmentation.outliner import AlreadyListedError
from ctassist.progress import ProgressBar
from ctassist.worker.job import run_job


class _Correction(argparse.Action):
    """Changes the nodule of the --click or --diameter before it."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        if not namespace.requests:
            parser.error(f"{option} must follow the --click or --diameter that it corrects")
        earlier = getattr(namespace.requests[-1], self.dest)
        changes: Any = {self.dest: (*earlier, value) if isinstance(earlier, tuple) else value}
        namespace.requests[-1] = replace(namespace.requests[-1], **changes)


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("nodule", allow_abbrev=False)
    add_input(parser)
    parser.add_argument(
        "--click",
        type=lambda text: Request(point(text)),
        action="append",
        dest="requests",
        metavar="R,A,S",
        help="a point in a nodule, in mm as Slicer shows it; once for each nodule",
    )
    parser.add_argument(
        "--diameter",
        type=_diameter,
        action="append",
        dest="requests",
        metavar="R,A,S R,A,S",
        help="in place of a click, the two ends of a lesion's longest diameter",
    )
    for name, text in (("include", "belongs"), ("exclude", "does not belong")):
        help_text = f"a point that {text} to the nodule before it"
        parser.add_argument(f"--{name}", type=point, action=_Correction, metavar="R,A,S", help=help_text)
    parser.add_argument("--looseness", type=float, action=_Correction, help="of that nodule: -1 (tight) to 1 (loose)")
    add_find(parser)
    parser.add_argument("--prior", type=Path, metavar="CT", help=f"with --find: search it too, into FOLDER/{PRIOR}")
    parser.add_argument("--prior-series", metavar="SERIES")
    parser.add_argument("--same-patient", action="store_true", help="although the prior's patient ID differs")
    add_output_folder(parser)
    parser.add_argument("--add", action="store_true", help="add to the results that are in the folder")
    parser.add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    add_weights(parser)
    parser.set_defaults(run=_run_nodule, usage_error=parser.error)

    parser = commands.add_parser("demo")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo-output"), metavar="FOLDER")
    parser.add_argument("--overwrite", action="store_true", help="replace a draft of another scan in the folder")
    add_data(parser, required=False)
    parser.set_defaults(run=_run_demo)


def say_assessment(assessment: Assessment) -> None:
    """Prints each nodule with its doubts and its comparison, the unreviewed candidates, and the sign-off."""
    for finding in assessment.entries:
        kind = TYPES[finding.type].lower() + ("" if finding.annotations.type else " (suggested)")
        print(f"{finding.name}: {summary(replace(finding.nodule, side=finding.side))}, {kind}")
        lines = [ranges(assessment, finding) and f"90% range: {ranges(assessment, finding).replace('³', '3')}."]
        lines += [
            *alerts(assessment, finding),
            suggestions(assessment, finding),
            assessment.comparison(assessment.match(finding)),
            assessment.rule(finding),
        ]
        for line in filter(None, lines):
            print(f"  {line}")
    for match in assessment.gone:
        print(f"Prior {match.before and match.before.name}: {assessment.comparison(match)}")
    for candidate in assessment.unreviewed:
        print(candidate_line(assessment, candidate))
    if assessment.candidates:
        print(search_line(assessment))
    if assessment.unreviewed:
        print("A candidate is not a finding. Look at each, then give 'ctassist report' --accept or --reject.")
    if assessment.is_unread:
        print(NOT_READ)
    print(
        *filter(
            None, (*assessment.impression(), assessment.status(), *assessment.notices(), assessment.second_thoughts())
        ),
        sep="\n",
    )


def _diameter(text: str) -> Request:
    numbers = re.findall(r"[^\s,()\[\]]+", text)
    if len(numbers) != 6:
        raise argparse.ArgumentTypeError(f"'{text}' is not two points like -68,-86,-115 -44,-86,-115")
    return Request(diameter_mm=(point(",".join(numbers[:3])), point(",".join(numbers[3:]))))


def _run_nodule(options: argparse.Namespace) -> int:
    requests, folder = options.requests or [], options.output
    if not requests and not options.find:
        options.usage_error("give --click, --diameter or --find")
    if options.add and options.overwrite:
        options.usage_error("give --add or --overwrite, not both")
    if (options.prior or options.finder_weights) and not options.find:
        options.usage_error("--prior and --finder-weights go with --find")
    if not options.add:
        require_new_results(folder, options.overwrite)
    scan = read_input(options)
    with holding_results(folder):
        remarks = refresh_prior(folder) if options.add else []
        worksheet = read_results(folder, scan) if options.add else ScanWorksheet(scan)
        if options.add:
            remarks += worksheet.remarks + follow_prior(worksheet, folder)
        prior = _open_prior(options) if options.prior else None
        if prior:
            require_pair(worksheet, prior, options.same_patient)
        elif not options.add and holds_results(folder / PRIOR) and not is_results_of(folder, scan):
            raise InputError("holds_prior", path=str(folder / PRIOR))
        if options.find:
            progress = ProgressBar("steps") if sys.stdout.isatty() else None
            run_job(find_in_both(worksheet, prior, options.finder_weights, progress))
        refusals = run_job(add_nodules(worksheet, Outliner(options.weights), requests, options.force))
        _say_refusals(refusals)
        if options.find or len(refusals) < len(requests):
            _write(options, worksheet, prior, remarks)
    return 0 if all(isinstance(error, AlreadyListedError) for error in refusals.values()) else 1


def _open_prior(options: argparse.Namespace) -> ScanWorksheet:
    folder, scan = options.output / PRIOR, read_scan(options.prior, options.prior_series)
    if options.add and holds_results(folder):
        return read_results(folder, scan)
    archived = None if holds_results(folder) else folder_with_report(scan, folder, options.prior)
    if archived:
        return read_results(archived, scan)
    require_new_results(folder, options.overwrite)
    return ScanWorksheet(scan)


def _write(
    options: argparse.Namespace, worksheet: ScanWorksheet, prior: ScanWorksheet | None, remarks: list[str]
) -> None:
    folder, searched = options.output, prior if prior and not prior.assessment().signature else None
    remarks += write_results(
        folder,
        worksheet,
        source=None if options.add and holds_results(folder) else Source(options.input, options.series),
        prior=searched,
        prior_source=Source(options.prior, options.prior_series) if searched else None,
        is_automatic=not options.add,
    )
    say_assessment(worksheet.assessment())
    say_written(folder, written_names(folder), remarks)
    if searched:
        print("\nThe prior:")
        say_assessment(searched.assessment())
        say_written(folder / PRIOR, written_names(folder / PRIOR), [])
    elif prior:
        print("\nThe prior is signed off, so it was not searched.")
    for remark in prior.remarks if prior else ():
        print(f"The prior: {remark}")


def _say_refusals(refusals: dict[int, ClickError]) -> None:
    for number, error in refusals.items():
        hint = " Clicks are RAS, not LPS. Add --force to segment anyway." if isinstance(error, NoNoduleError) else ""
        print(
            f"Click {number}: {error}{hint}", file=sys.stdout if isinstance(error, AlreadyListedError) else sys.stderr
        )


def _run_demo(options: argparse.Namespace) -> int:
    from ctassist.datasets import samples
    from ctassist.nodule import phantom

    require_new_results(options.output, overwrite=True)
    if options.data and (options.data / samples.CHEST_ARCHIVE).is_file():
        source, click = "LIDC-IDRI-0001 (CC BY 3.0)", samples.CHEST_CLICK_MM
        scan = samples.read_series(options.data / samples.CHEST_ARCHIVE)
    else:
        source, scan, click = "A GENERATED PHANTOM, not a patient", phantom.chest(), phantom.NODULE_CENTRE_MM
    is_own = is_results_of(options.output, scan) or is_results_of(options.output, phantom.chest())
    require_new_results(options.output, overwrite=options.overwrite or is_own)
    print(f"Example: {source}.")
    worksheet, _ = segment_all(scan, [Request(click)])
    remarks = write_results(options.output, worksheet, f"{source}. {NOTICE}")
    say_assessment(worksheet.assessment())
    say_written(options.output, written_names(options.output), remarks)
    return 0
