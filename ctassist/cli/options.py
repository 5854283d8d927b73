"""Options that several commands share."""

import argparse
import os
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_data(parser: argparse.ArgumentParser, required: bool) -> None:
    default = os.environ.get("CTASSIST_DATA") or None
    parser.add_argument(
        "--data",
        type=Path,
        default=default,
        required=required and not default,
        metavar="FOLDER",
        help="the data folder (default: the environment variable CTASSIST_DATA)",
    )


def add_weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", type=Path, metavar="FILE", help="use these weights, not the shipped ones")


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)
