"""`ctassist nodule` and `ctassist demo`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ctassist import samples
from ctassist.cli.options import (
    Commands,
    add_data,
    add_input,
    add_output_folder,
    add_weights,
    require_new,
    say_if_resampled,
)
from ctassist.errors import InputError, NoNoduleError
from ctassist.export.nodule_picture import summary, write_overlay
from ctassist.export.picture import NOTICE
from ctassist.export.seg_nrrd import write_seg_nrrd
from ctassist.export.table import nodule_row, write_csv
from ctassist.nodule import phantom
from ctassist.nodule.doubts import DOUBTS
from ctassist.nodule.region import checked_click
from ctassist.nodule.segment import Nodule, segment_nodule
from ctassist.nodule.style import nodule_segment
from ctassist.scan.grid import Point, as_point
from ctassist.scan.read import read_scan
from ctassist.scan.scan import Scan

OUTPUTS = ("nodules.seg.nrrd", "nodules.csv", "nodules.png")


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("nodule", help="outline and measure lung nodules", allow_abbrev=False)
    add_input(parser)
    parser.add_argument(
        "--click",
        type=_click,
        action="append",
        required=True,
        metavar="R,A,S",
        help="a point in a nodule, in mm as Slicer shows it; once for each nodule",
    )
    add_output_folder(parser)
    parser.add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    add_weights(parser)
    parser.set_defaults(run=_run_nodule)

    parser = commands.add_parser("demo", help="segment an example nodule and write a picture")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo-output"), metavar="FOLDER")
    add_data(parser, required=False)
    parser.set_defaults(run=_run_demo)


def _click(text: str) -> Point:
    try:
        return as_point(
            checked_click([float(part) for part in text.strip("()[] ").split("," if "," in text else None)])
        )
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not three numbers like -56.2,-86.4,-115") from None


def _run_nodule(options: argparse.Namespace) -> int:
    require_new(options, OUTPUTS)
    nodules, refused = _segment(read_scan(options.input), options.click, options.force, options.weights)
    if nodules:
        _write(options.output, nodules, NOTICE)
    return int(refused)


def _run_demo(options: argparse.Namespace) -> int:
    if options.data and (options.data / samples.CHEST_ARCHIVE).is_file():
        source, click = "LIDC-IDRI-0001 (CC BY 3.0)", samples.CHEST_CLICK_MM
        scan = samples.read_series(options.data / samples.CHEST_ARCHIVE)
    else:
        source, scan, click = "A GENERATED PHANTOM, not a patient", phantom.chest(), phantom.NODULE_CENTRE_MM
    print(f"Example: {source}.")
    _write(options.output, {1: segment_nodule(scan, click)}, f"{source}. {NOTICE}")
    return 0


def _segment(scan: Scan, clicks: Sequence[Point], force: bool, weights: Path | None) -> tuple[dict[int, Nodule], bool]:
    """The nodules by the number of their click, and whether any click was refused."""
    say_if_resampled(scan)
    nodules: dict[int, Nodule] = {}
    refused = False
    for number, click in enumerate(clicks, start=1):
        try:
            nodule = segment_nodule(scan, click, force=force, weights=weights)
        except InputError as error:
            if "path" in error.values:  # A file is at fault, whatever the click.
                raise
            hint = " Add --force to segment anyway." if isinstance(error, NoNoduleError) else ""
            print(f"Click {number}: {error}{hint}", file=sys.stderr)
            refused = True
            continue
        mask = nodule.mask.unclaimed(earlier.mask for earlier in nodules.values())
        if mask is None:
            print(f"Click {number}: this nodule is already listed.")
        else:
            nodules[number] = nodule if mask.count == nodule.mask.count else nodule.with_mask(mask)
    return nodules, refused


def _write(folder: Path, nodules: dict[int, Nodule], heading: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    segmentation, table, picture = (folder / name for name in OUTPUTS)
    segments = {i: nodule_segment(f"Nodule {i}", i, n.mask, n.side) for i, n in nodules.items()}
    write_seg_nrrd(segmentation, next(iter(nodules.values())).scan.grid, segments)
    write_csv(table, [nodule_row(f"Nodule {i}", n, n.click_mm, n.doubts, False, n.weights) for i, n in nodules.items()])
    write_overlay(picture, nodules, heading)
    for number, nodule in nodules.items():
        print(f"Nodule {number}: {summary(nodule)}")
        for doubt in nodule.doubts:
            print(f"  Doubtful: {DOUBTS[doubt]}")
    print(f"Wrote {', '.join(OUTPUTS)} in {folder}. {NOTICE}")
