"""Checks that a GPU gives the CPU's results, and times all three jobs on it: python -m benchmarks.gpu.

It uses the real series if the data folder is given, and else generated scans. The exit code is 1 if results differ.
"""

import argparse
import os
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ctassist
from ctassist.cli.options import add_data
from ctassist.datasets import samples
from ctassist.evaluation.markdown import table
from ctassist.inference.device import describe_device
from ctassist.nodule import phantom as chest_phantom
from ctassist.optic import phantom as head_phantom
from ctassist.scan.mask import Mask

MIN_DICE, MAX_HU = 0.99, 1
SLICES = 16
COMPARED_BOX = (slice(8, 11), slice(60, 188), slice(20, 148))


def on_both(run: Callable[[], Any]) -> tuple[Any, Any]:
    os.environ["CTASSIST_DEVICE"] = "cpu"
    on_cpu = run()
    os.environ["CTASSIST_DEVICE"] = "gpu"
    return on_cpu, run()


def part(scan: ctassist.Scan, box: tuple[slice, ...]) -> ctassist.Scan:
    return ctassist.Scan(scan.hu[box], scan.grid.crop(box))


def dice(a: Mask, b: Mask) -> float:
    return 2 * a.shared_with(b) / (a.count + b.count) if a.count or b.count else 1.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data(parser, required=False)
    parser.add_argument("--quick", action="store_true", help="only compare")
    options = parser.parse_args()
    os.environ["CTASSIST_DEVICE"] = "gpu"
    if not describe_device().startswith("GPU"):
        print("PyTorch finds no GPU.")
        return 2
    if options.data:
        chest, head = (
            samples.read_series(options.data / name) for name in (samples.CHEST_ARCHIVE, samples.HEAD_ARCHIVE)
        )
        click = samples.CHEST_CLICK_MM
    else:
        chest, head, click = chest_phantom.chest(), head_phantom.head(), chest_phantom.NODULE_CENTRE_MM
    stack, few = part(chest, (slice(0, SLICES), *chest.grid.box[1:])), part(chest, COMPARED_BOX)
    runs = {
        "nodule": lambda: ctassist.segment_nodule(chest, click),
        "find": lambda: ctassist.find_nodules(chest),
        "optic": lambda: ctassist.contour_optic(head),
        "upscale": lambda: ctassist.upscale(stack),
    }
    nodule = dice(*(found.mask for found in on_both(runs["nodule"])))
    on_cpu, on_gpu = on_both(runs["optic"])
    optic = min(dice(a.mask, b.mask) for a, b in zip(on_cpu.structures, on_gpu.structures, strict=True))
    on_cpu, on_gpu = ([[*each.centre_mm, each.score] for each in found] for found in on_both(runs["find"]))
    same = len(on_cpu) == len(on_gpu) and np.allclose(on_cpu, on_gpu, atol=0.02)
    hu = 0
    finer = partial(ctassist.upscale, few, pixel_mm=few.grid.spacing_mm[1] / 2)
    for run in (partial(ctassist.upscale, few), partial(ctassist.upscale, few, through_plane=True), finer):
        on_cpu, on_gpu = on_both(run)
        hu = max(hu, int(np.abs(on_cpu.hu - on_gpu.hu).max()))
    rows = [("Nodule", f"Dice {nodule:.4f}"), ("Optic", f"lowest Dice {optic:.4f}"), ("Upscaling", f"at most {hu} HU")]
    rows.append(("Finding", "the same candidates" if same else "other candidates"))
    print(table(["Job", "Against the CPU"], rows))
    if not options.quick:
        seconds = {name: min(timeit.repeat(run, number=1, repeat=5)) for name, run in runs.items()}
        print(f"A click: {1000 * seconds['nodule']:.0f} ms. A head: {seconds['optic']:.2f} s.")
        print(f"Searching a chest: {seconds['find']:.2f} s.")
        print(f"Upscaling x2: {SLICES / seconds['upscale']:.1f} slices a second.")
    # Asked afterwards, so that a fall back to the CPU shows.
    print(f"On: {describe_device()}")
    return int(not describe_device().startswith("GPU") or min(nodule, optic) < MIN_DICE or hu > MAX_HU or not same)


if __name__ == "__main__":
    sys.exit(main())
