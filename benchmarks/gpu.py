"""Checks that a GPU gives the CPU's results, and times all three jobs on it: python -m benchmarks.gpu.

It uses the real series if the data folder is given, and else generated scans. The exit code is 1 if results differ.
"""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import ctassist
from benchmarks.measuring import best_of
from benchmarks.workloads import with_slices
from ctassist.cli.options import add_data
from ctassist.datasets import samples
from ctassist.evaluation.markdown import table
from ctassist.inference.device import describe_device
from ctassist.nodule import phantom as chest_phantom
from ctassist.optic import phantom as head_phantom
from ctassist.scan.mask import Mask

MIN_DICE, MAX_HU = 0.99, 1
SLICES, COMPARED_SLICES = 64, 3


def on_both(run: Callable[[], Any]) -> tuple[Any, Any]:
    os.environ["CTASSIST_DEVICE"] = "cpu"
    on_cpu = run()
    del os.environ["CTASSIST_DEVICE"]
    return on_cpu, run()


def dice(a: Mask, b: Mask) -> float:
    return 2 * a.shared_with(b) / (a.count + b.count) if a.count or b.count else 1.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data(parser, required=False)
    parser.add_argument("--rehearse", action="store_true", help="run briefly, even without a GPU")
    options = parser.parse_args()
    if not (describe_device().startswith("GPU") or options.rehearse):
        print("PyTorch finds no GPU.")
        return 2
    if options.data:
        chest, head = (
            samples.read_series(options.data / name) for name in (samples.CHEST_ARCHIVE, samples.HEAD_ARCHIVE)
        )
        click = samples.CHEST_CLICK_MM
    else:
        chest, head, click = chest_phantom.chest(), head_phantom.head(), chest_phantom.NODULE_CENTRE_MM
    slices, repeats = (1, 1) if options.rehearse else (SLICES, 5)
    stack, few = with_slices(chest, slices), with_slices(chest, COMPARED_SLICES)
    runs = {
        "nodule": lambda: ctassist.segment_nodule(chest, click),
        "optic": lambda: ctassist.contour_optic(head),
        "upscale": lambda: ctassist.upscale(stack),
    }
    nodule = dice(*(found.mask for found in on_both(runs["nodule"])))
    optic = min(
        dice(a.mask, b.mask) for a, b in zip(*(found.structures for found in on_both(runs["optic"])), strict=True)
    )
    pairs = (on_both(lambda z=z: ctassist.upscale(few, through_plane=z)) for z in (False, True))  # type: ignore[misc]
    hu = max(int(np.abs(a.hu - b.hu).max()) for a, b in pairs)
    times = best_of(runs, repeats)
    rows = [
        ("Nodule", f"Dice {nodule:.4f}", f"{1000 * times['nodule']:.0f} ms", "30 ms"),
        ("Optic", f"lowest Dice {optic:.4f}", f"{times['optic']:.2f} s", "0.5 s"),
        ("Upscaling x2", f"at most {hu} HU", f"{slices / times['upscale']:.1f} slices a second", "100"),
    ]
    # Asked afterwards, so that a fall back to the CPU shows.
    print(f"On: {describe_device()}\n\n{table(['Job', 'Against the CPU', 'Time', 'Aim on an H100'], rows)}")
    stayed = options.rehearse or describe_device().startswith("GPU")
    return int(not stayed or min(nodule, optic) < MIN_DICE or hu > MAX_HU)


if __name__ == "__main__":
    sys.exit(main())
