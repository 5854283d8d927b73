"""`ctassist optic`, and the options that it shares with `ctassist batch optic`."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from ctassist.cli.options import Commands, add_input, add_output_folder, add_weights, point, read_input, say_written
from ctassist.errors import InputError
from ctassist.io.source_file import Source
from ctassist.optic import contour_optic, load_preferences, write_contours
from ctassist.optic.export.folder import OUTPUTS, require_replaceable_contours
from ctassist.optic.export.picture import report_lines
from ctassist.optic.export.read_folder import SOURCE
from ctassist.optic.mr.read import read_mr
from ctassist.optic.request import OpticRequest
from ctassist.optic.review.descriptions import prv_text
from ctassist.optic.review.margin import Rounding
from ctassist.optic.structures import GROUPS

INCOMPLETE = 3


class _AddMargin(argparse.Action):
    """Gathers `--prv 3 --prv brainstem=1,1,2` into margins by organs."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        organs, _, text = value.rpartition("=")
        try:
            numbers = tuple(map(float, re.split(r"[,x\s]+", text.lower().removesuffix("mm").strip())))
        except ValueError:
            numbers = ()
        if len(numbers) not in (1, 3):
            raise argparse.ArgumentError(self, f"'{value}' is not like 2.5, 2,2,1 or brainstem=3")
        margin_mm = numbers if len(numbers) == 3 else numbers[0]
        namespace.prv = {**(namespace.prv or {}), organs or "pathway": margin_mm}


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("optic")
    add_input(parser)
    add_output_folder(parser)
    add_optic_options(parser)
    parser.add_argument("--mr", type=Path, metavar="T1", help="take the chiasm, brainstem and hippocampi from this MR")
    parser.add_argument("--mr-series", metavar="SERIES", help="which of the MR folder's scans: its number or UID")
    parser.add_argument(
        "--chiasm-at", type=point, metavar="R,A,S", help="draw the chiasm round this point, in mm as Slicer shows it"
    )
    parser.add_argument("--add-to", type=Path, metavar="RTSTRUCT", help="write an extended copy of this structure set")
    add_weights(parser, "FOLDER")
    parser.set_defaults(run=_run, usage_error=parser.error)


def add_optic_options(parser: argparse._ActionsContainer) -> None:
    """Adds the options that a single run and a batch share."""
    parser.add_argument(
        "--organs",
        default="pathway",
        metavar="LIST",
        help=f"pathway (the nerves and the chiasm; the default), {', '.join(_other_groups())}, all, or combined (the "
        "pathway, also as one structure), with commas between them",
    )
    parser.add_argument(
        "--prv",
        action=_AddMargin,
        metavar="[ORGANS=]MM",
        help="add PRVs of the pathway, or of these organs: one margin, or left-right,front-back,up-down; repeatable",
    )
    parser.add_argument(
        "--prv-rounding",
        choices=[rounding.value for rounding in Rounding],
        help="of margins to whole slices (default: the site's, or outward)",
    )
    parser.add_argument("--same-patient", action="store_true", help="use the MR although its patient ID differs")
    parser.add_argument("--preferences", type=Path, metavar="FILE", help="a site's own names, colours and margins")
    parser.add_argument("--dsrf-only", action="store_true", help="contour with DSRF alone, without a second opinion")


def _other_groups() -> list[str]:
    return [f"{word} (needs an MR)" if group.needs_mr else word for word, group in GROUPS.items() if word != "pathway"]


def _run(options: argparse.Namespace) -> int:
    # The options and the folder are checked first, since reading the scan takes long.
    require_replaceable_contours(options.output, options.overwrite)
    request = OpticRequest.of(options.organs, has_mr=options.mr is not None, chiasm_at=options.chiasm_at)
    request.checked_margins(options.prv)
    preferences = load_preferences(options.preferences)
    if options.mr_series and not options.mr:
        options.usage_error("--mr-series goes with --mr")
    mr = read_mr(options.mr, options.mr_series) if options.mr else None
    scan = read_input(options)
    if options.add_to and not scan.dicom:
        raise InputError("no_dicom")

    contours = contour_optic(
        scan,
        organs=options.organs,
        mr=mr,
        chiasm_at=options.chiasm_at,
        weights=options.weights,
        preferences=preferences,
        prv_mm=options.prv,
        prv_rounding=options.prv_rounding,
        dsrf_only=options.dsrf_only,
        same_patient=options.same_patient,
    )
    print("\n".join([*report_lines(contours), *(f"{prv.name}: {prv_text(prv)}" for prv in contours.prvs.values())]))
    source = Source(options.input, options.series, options.add_to)
    remarks = write_contours(options.output, contours, add_to=options.add_to, source=source)
    say_written(options.output, (*OUTPUTS, SOURCE), remarks)
    if not contours.withheld and not contours.mr_refusal:
        return 0
    print("ctassist: the results are incomplete.", *contours.shortfalls(), sep="\n", file=sys.stderr)
    return INCOMPLETE
