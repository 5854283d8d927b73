"""`ctassist optic`."""

import argparse
from pathlib import Path

from ctassist.cli.options import (
    Commands,
    add_input,
    add_output_folder,
    add_weights,
    read_input,
    require_new,
    say_written,
)
from ctassist.errors import InputError
from ctassist.optic.contour import contour_optic
from ctassist.optic.folder import OUTPUTS, require_ours, write_contours
from ctassist.optic.picture import report_lines
from ctassist.optic.prv import checked_margin


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("optic", help="contour the optic nerves and chiasm")
    add_input(parser)
    add_output_folder(parser)
    parser.add_argument("--prv", type=float, metavar="MM", help="add PRVs with this margin")
    parser.add_argument("--add-to", type=Path, metavar="RTSTRUCT", help="write an extended copy of this structure set")
    add_weights(parser, "FOLDER")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    require_new(options, OUTPUTS)
    require_ours(options.output)
    if options.prv is not None:
        checked_margin(options.prv)
    scan = read_input(options)
    if options.add_to and not scan.dicom:
        raise InputError("no_dicom")
    found = contour_optic(scan, weights=options.weights)
    print("\n".join(report_lines(found)))
    say_written(options.output, OUTPUTS, write_contours(options.output, found, options.prv, options.add_to))
    return 0
