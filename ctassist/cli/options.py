"""Options that several commands share."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from ctassist.batch.cohort.numbers import parse_point
from ctassist.batch.cohort.structure_names import target_of
from ctassist.errors import InputError
from ctassist.io import read_scan
from ctassist.io.picture import NOTICE
from ctassist.scan import Point, Scan

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_data(parser: argparse.ArgumentParser, required: bool, what: str = "the data folder") -> None:
    default = os.environ.get("CTASSIST_DATA") or None
    parser.add_argument(
        "--data",
        type=Path,
        default=default,
        required=required and not default,
        metavar="FOLDER",
        help=f"{what} (default: the environment variable CTASSIST_DATA)",
    )


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="NRRD, NIfTI, MetaImage, DICOM, or a zip of one")
    parser.add_argument("--series", help="which of a folder's scans: its number or UID")


def read_input(options: argparse.Namespace) -> Scan:
    scan = read_scan(options.input, options.series)
    if scan.resampled:
        print("The scan is tilted or unevenly spaced. New results lie on an orthogonal resampling of it.")
    return scan


def add_output_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")


def say_written(folder: Path, names: Iterable[str], remarks: Iterable[str]) -> None:
    """Prints the remarks, and those of `names`, which may be glob patterns, that the folder holds.

    If the folder is a case of a batch, the batch's summaries follow first.
    """
    if "cases" in folder.resolve().parts[-3:-1]:  # The import is slow.
        from ctassist.batch.worklist import update_batch_of

        remarks = [*remarks, *update_batch_of(folder.resolve())]
    written = ", ".join(name for name in names if any(folder.glob(name)))
    print(*remarks, f"Wrote {written} in {folder}. {NOTICE}", sep="\n")


def point(text: str) -> Point:
    """Reads a point as a batch's table would."""
    try:
        return parse_point(text)
    except InputError:
        raise argparse.ArgumentTypeError(f"'{text}' is not three numbers like -56.2,-86.4,-115") from None


def add_mode(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--scale", type=int, choices=(2, 4, 8), help="undo a bicubic reduction of the pixels by this")
    parser.add_argument("--through-plane", action="store_true", help="divide the slices, by 2 or 4, not the pixels")


def add_spacing(parser: argparse.ArgumentParser) -> None:
    """Adds the options that say what upscaling is to make."""
    parser.add_argument("--slice-mm", type=float, metavar="MM", help="the slices' new spacing")
    parser.add_argument("--pixel-mm", type=float, metavar="MM", help="the pixels' new width")
    parser.add_argument("--isotropic", action="store_true", help="space the slices as finely as the pixels")
    help_text = "how thick the scan's slices are (default: DICOM's Slice Thickness, or else their spacing)"
    parser.add_argument("--thickness-mm", type=float, metavar="MM", help=help_text)
    add_mode(parser.add_argument_group("in place of a spacing"))


def add_weights(parser: argparse._ActionsContainer, metavar: str = "FILE") -> None:
    parser.add_argument("--weights", type=Path, metavar=metavar, help="use these weights, not the shipped ones")


def add_find(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--find", action="store_true", help="search the chest, and list candidates for review")
    parser.add_argument("--finder-weights", type=Path, metavar="FILE", help="for --find, in place of the shipped ones")


def add_chests(parser: argparse.ArgumentParser, use: str = "with their nodules marked") -> None:
    help_text = f"whole chests {use} (default: the data folder's chests/)"
    parser.add_argument("--chests", type=Path, metavar="FOLDER", help=help_text)


def add_label_maps(parser: argparse.ArgumentParser, required: bool = False) -> None:
    help_text = "SynthSeg's data/training_label_maps"
    parser.add_argument("--label-maps", type=Path, metavar="FOLDER", required=required, help=help_text)


def natural(text: str) -> int:
    return 0 if text == "0" else positive_int(text)


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def add_names(parser: argparse.ArgumentParser, targets: str) -> None:
    help_text = f"take this name or label value for {targets} or none"
    parser.add_argument("--name", type=_name, action="append", metavar="NAME=STRUCTURE", help=help_text)


def _name(text: str) -> tuple[str, str]:
    name, _, target = text.rpartition("=")
    structure = target_of(target)
    if not name or not structure:
        raise argparse.ArgumentTypeError(f"'{text}' must be a name, =, and a structure's name, nodule or none")
    return name, structure
