"""`ctassist nodule` and `ctassist demo`."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ctassist import samples
from ctassist.cli.options import Commands, add_data, add_weights
from ctassist.errors import InputError, NoNoduleError
from ctassist.export.overlay import NOTICE, summary, write_overlay
from ctassist.export.seg_nrrd import write_seg_nrrd
from ctassist.export.table import nodule_row, write_csv
from ctassist.nodule import phantom
from ctassist.nodule.doubts import DOUBTS
from ctassist.nodule.region import checked_click
from ctassist.nodule.segment import Nodule, segment_nodule
from ctassist.scan.grid import Point, as_point
from ctassist.scan.read import read_scan
from ctassist.scan.scan import Scan

OUTPUTS = ("nodules.seg.nrrd", "nodules.csv", "nodules.png")


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("nodule", help="outline and measure lung nodules", allow_abbrev=False)
    parser.add_argument("input", type=Path, metavar="INPUT", help="NRRD, NIfTI, MetaImage, a DICOM file or folder")
    parser.add_argument(
        "--click",
        type=_click,
        action="append",
        required=True,
        metavar="R,A,S",
        help="a point in a nodule, in mm as Slicer shows it; once for each nodule",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    add_weights(parser)
    parser.set_defaults(run=_run_nodule)

    parser = commands.add_parser("demo", help="segment an example nodule and write a picture")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo-output"), metavar="FOLDER")
    add_data(parser, required=False)
    parser.set_defaults(run=_run_demo)


def _click(text: str) -> Point:
    try:
        return as_point(checked_click([float(part) for part in re.split(r"\s*,\s*|\s+", text.strip("()[] "))]))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not three numbers like -56.2,-86.4,-115") from None


def _run_nodule(options: argparse.Namespace) -> int:
    earlier = [path for name in OUTPUTS if (path := options.output / name).exists()]
    # They may have been corrected by hand since.
    if earlier and not options.overwrite:
        raise FileExistsError(f"{earlier[0]} exists. Choose another folder, or add --overwrite.")
    nodules, refused = _segment(read_scan(options.input), options.click, options.force, options.weights)
    if nodules:
        _write(options.output, nodules, NOTICE)
    return int(refused)


def _run_demo(options: argparse.Namespace) -> int:
    if options.data and (options.data / samples.CHEST_ARCHIVE).is_file():
        source, scan, click = "LIDC-IDRI-0001 (CC BY 3.0)", samples.read_chest(options.data), samples.CHEST_CLICK_MM
    else:
        source, scan, click = "A GENERATED PHANTOM, not a patient", phantom.chest(), phantom.NODULE_CENTRE_MM
    print(f"Example: {source}.")
    _write(options.output, {1: segment_nodule(scan, click)}, f"{source}. {NOTICE}")
    return 0


def _segment(scan: Scan, clicks: Sequence[Point], force: bool, weights: Path | None) -> tuple[dict[int, Nodule], bool]:
    """The nodules by the number of their click, and whether any click was refused."""
    if scan.resampled:
        print("The scan is tilted or unevenly spaced. Results lie on an orthogonal resampling of it.")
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
    write_seg_nrrd(segmentation, nodules)
    write_csv(table, [nodule_row(f"Nodule {i}", n, n.click_mm, n.doubts, False, n.weights) for i, n in nodules.items()])
    write_overlay(picture, nodules, heading)
    for number, nodule in nodules.items():
        print(f"Nodule {number}: {summary(nodule)}")
        for doubt in nodule.doubts:
            print(f"  Doubtful: {DOUBTS[doubt]}")
    print(f"Wrote {', '.join(OUTPUTS)} in {folder}. {NOTICE}")
