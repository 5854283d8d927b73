"""`ctassist upscale`."""

import argparse
import sys
import time
from pathlib import Path

from ctassist.cli.options import Commands, add_input, add_mode, add_weights
from ctassist.superres.task import NOTICE
from ctassist.superres.upscale import upscale_to_disk


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("upscale", help="make pixels finer, or slices thinner")
    add_input(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE_OR_FOLDER",
        help="a new .nrrd, .nii or .nii.gz file, or a new folder for a DICOM series",
    )
    add_mode(parser)
    add_weights(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    times: list[float] = []

    def progress(done: int, total: int) -> None:
        times.append(time.monotonic())
        if sys.stderr.isatty() and done > 1:
            left = (times[-1] - times[0]) / (done - 1) * (total - done)
            print(f"\rSlice {done} of {total}, {left:.0f} s left  ", end="\n" * (done == total), file=sys.stderr)

    settings = {"through_plane": options.through_plane, "weights": options.weights, "progress": progress}
    task = upscale_to_disk(options.input, options.output, options.scale, **settings)
    if task.resampled:
        print("The scan is tilted or unevenly spaced, so it was first resampled onto an orthogonal grid.")
    print(f"Wrote {' x '.join(map(str, task.layout.shape[::-1]))} voxels to {options.output}. {NOTICE}")
    return 0
