"""`ctassist upscale`."""

import argparse
from pathlib import Path

from ctassist.cli.options import Commands, add_input, add_mode, add_weights
from ctassist.io import open_dicom
from ctassist.progress import ProgressBar
from ctassist.superres import NOTICE
from ctassist.superres.upscale import upscale_to_disk


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("upscale")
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
    task = upscale_to_disk(
        open_dicom(options.input, options.series) or options.input,
        options.output,
        options.scale,
        through_plane=options.through_plane,
        weights=options.weights,
        progress=ProgressBar("slices"),
    )
    if task.resampled:
        print("The scan is tilted or unevenly spaced, so it was first resampled onto an orthogonal grid.")
    print(f"Wrote {' x '.join(map(str, task.layout.shape[::-1]))} voxels to {options.output}. {NOTICE}")
    return 0
