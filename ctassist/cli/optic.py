"""`ctassist optic`."""

import argparse
from pathlib import Path

from ctassist.cli.options import Commands, add_input, add_output_folder, add_weights, require_new, say_if_resampled
from ctassist.errors import InputError
from ctassist.export.dicom import is_ours
from ctassist.export.optic_picture import optic_picture, report_lines
from ctassist.export.picture import NOTICE, write_picture
from ctassist.export.seg_nrrd import write_seg_nrrd
from ctassist.export.table import optic_row, write_csv
from ctassist.optic.contour import contour_optic
from ctassist.optic.prv import checked_margin
from ctassist.optic.structures import STRUCTURES
from ctassist.scan.read import read_scan

SEGMENTATION, TABLE, PICTURE, RTSTRUCT = "optic.seg.nrrd", "optic.csv", "optic.png", "rtstruct.dcm"
PRVS = [f"{structure.name}-prv.seg.nrrd" for structure in STRUCTURES]


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("optic", help="contour the optic nerves and chiasm")
    add_input(parser)
    add_output_folder(parser)
    parser.add_argument("--prv", type=float, metavar="MM", help="add PRVs with this margin")
    parser.add_argument("--add-to", type=Path, metavar="RTSTRUCT", help="write an extended copy of this structure set")
    add_weights(parser, "FOLDER")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    folder, names = options.output, [SEGMENTATION, TABLE, PICTURE]
    require_new(options, [*names, RTSTRUCT, *PRVS])
    if (folder / RTSTRUCT).is_file() and not is_ours(folder / RTSTRUCT):
        raise FileExistsError(f"{folder / RTSTRUCT} was not written by CTAssist and is kept. Choose another folder.")
    if options.prv is not None:
        checked_margin(options.prv)
    scan = read_scan(options.input)
    if options.add_to and not scan.dicom:
        raise InputError("no_dicom")
    say_if_resampled(scan)
    found = contour_optic(scan, weights=options.weights)
    print("\n".join(report_lines(found)))

    folder.mkdir(parents=True, exist_ok=True)
    segments = found.segments(options.prv)
    used = [segment.name for segment in segments]
    if scan.dicom:
        used = found.write_rtstruct(folder / RTSTRUCT, prv_mm=options.prv, add_to=options.add_to)
        names.append(RTSTRUCT)
    else:
        print(f"No RTSTRUCT: {InputError('no_dicom')}")
    present = [index for index, contour in enumerate(found.structures) if contour.mask.count]
    write_seg_nrrd(folder / SEGMENTATION, scan.grid, {i + 1: s for i, s in zip(present, segments, strict=False)})
    # PRVs overlap, so each has its own file.
    for index, prv in zip(present, segments[len(present) :], strict=False):
        write_seg_nrrd(folder / PRVS[index], scan.grid, {1: prv})
        names.append(PRVS[index])
        print(f"{prv.name}: {prv.margin} (left-right, front-back, up-down).")
    write_csv(folder / TABLE, [optic_row(contour, found.weights) for contour in found.structures])
    write_picture(folder / PICTURE, optic_picture(found, NOTICE))
    # What is left of a run that this one replaces would pass for its own.
    for name in {RTSTRUCT, *PRVS} - set(names):
        (folder / name).unlink(missing_ok=True)
    for segment, name in zip(segments, used, strict=True):
        if name != segment.name:
            print(f"The structure set already has {segment.name}; the new one is {name}.")
    print(f"Wrote {', '.join(names)} in {folder}. {NOTICE}")
    return 0
