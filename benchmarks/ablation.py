"""Do the papers' parts earn their time? Trains each variant briefly, then scores and times it.

python -m benchmarks.ablation --data FOLDER -o runs/ablation. The same command resumes it.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ctassist.cli.options import add_data
from ctassist.datasets.crops import load_crops
from ctassist.datasets.heads import Head, load_heads
from ctassist.datasets.slices import load_thin_crops
from ctassist.errors import InputError
from ctassist.evaluation.markdown import table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at
from ctassist.evaluation.superres.trials import decibels, lanczos, reduced, upscaled, whole_voxels
from ctassist.metrics import dice
from ctassist.nodule.segmentation import model as nodule_model
from ctassist.nodule.segmentation.inputs import CHANNELS
from ctassist.optic.contouring import model as optic_model
from ctassist.optic.contouring.inputs import COARSE, overview
from ctassist.optic.contouring.locate import orbit_map
from ctassist.optic.contouring.outline import outline_optic
from ctassist.optic.contouring.result import OrbitRegion
from ctassist.optic.contouring.window import SHAPE
from ctassist.superres.mode import Mode, UpscalingNetwork
from ctassist.superres.task import MIN_THICK_SLICES
from ctassist.training.nodule.recipes import train_nodule
from ctassist.training.optic.orbit_samples import orbit_mask
from ctassist.training.optic.recipes import train_optic
from ctassist.training.options import TrainingOptions
from ctassist.training.superres.recipes import train_upscale

NODULE_STEPS, OPTIC_STEPS, UPSCALE_STEPS = 1500, 800, 2000
UPSCALE_BATCH = 32
# Name, parts switched off and seed. The second seed shows how much of a difference is chance.
NODULE = (
    ("U-Net", ("spdd", "dpfm"), 0),
    ("with SPDD", ("dpfm",), 0),
    ("with DPFM", ("spdd",), 0),
    ("with both", (), 0),
    ("with both", (), 1),
)
# One run trains a finder and a contourer; each is scored without the other.
OPTIC = (
    (("neither", "plain"), ("dense_aspp", "sge", "hybrid_pooling", "deep_supervision", "feedback_passes"), 0),
    (("with DenseASPP", "+ hybrid pooling"), ("sge", "deep_supervision", "feedback_passes"), 0),
    (("with SGE", "+ deep supervision"), ("dense_aspp", "feedback_passes"), 0),
    (("with both", "+ feedback"), (), 0),
    (("with both", "+ feedback"), (), 1),
)
UPSCALE = (
    ("no error-feedback fusion", ("error_fusion",), 0),
    ("no global feedback", ("global_feedback",), 0),
    ("with both", (), 0),
    ("with both", (), 1),
)
Row = tuple[str, str, int, str, str]


def train_all(data: Path, folder: Path) -> None:
    slices = TrainingOptions(data, folder, upscaling=UpscalingNetwork.SLICES, steps=UPSCALE_STEPS, batch=UPSCALE_BATCH)
    optic = TrainingOptions(data, folder, fold=0, preset="dsrf", steps=OPTIC_STEPS)
    nodule = TrainingOptions(data, folder, without=("corrections",), steps=NODULE_STEPS)
    for recipe, options, variants, job in (
        (train_upscale, slices, UPSCALE, "upscale-slices"),
        (train_optic, optic, OPTIC, "optic-dsrf"),
        (train_nodule, nodule, NODULE, "nodule"),
    ):
        for index, (_, without, seed) in enumerate(variants):
            output = folder / str(index)
            if not (output / f"{job}.safetensors").exists():
                recipe(replace(options, output=output, without=without + options.without, seed=seed))


def milliseconds(run: Callable[..., object], *arguments: object) -> str:
    """Processor time, best of ten."""
    times = []
    for _ in range(10):
        started = time.process_time()
        run(*arguments)
        times.append(time.process_time() - started)
    return f"{1000 * min(times):.0f}"


def nodule_rows(data: Path, folder: Path) -> Iterator[Row]:
    crops = load_crops(data, "val")
    for index, (name, _, seed) in enumerate(NODULE):
        weights = folder / str(index) / "nodule.safetensors"
        found = (click_at(crop.scan, clicks.inside(crop, 0), weights, force=True) for crop in crops)
        scores = [dice(n.mask.to_array(c.hu.shape), c.mask) if n else 0 for n, c in zip(found, crops, strict=True)]
        cost = milliseconds(nodule_model.load_model(weights).predict, np.zeros((16, CHANNELS, 32, 32), np.float32))
        yield "DFNet", name, seed, f"Dice {np.mean(scores):.3f}", cost


def optic_rows(data: Path, folder: Path) -> Iterator[Row]:
    heads = [head for head in load_heads(data) if head.fold == 0]
    for stage, shape in enumerate(((16, len(COARSE.context_mm), COARSE.pixels, COARSE.pixels), (1, 1, *SHAPE))):
        for index, (names, _, seed) in enumerate(OPTIC):
            weights = folder / str(index)
            model = optic_model.load_model(weights)
            score = np.mean([(_orbit_dice, _contour_dice)[stage](head, weights) for head in heads])
            channels = np.zeros(shape, np.float32)
            cost = milliseconds((model.orbits, model.contourers[0].probabilities)[stage], channels)
            yield ("Orbit finder", "DSRF")[stage], names[stage], seed, f"Dice {score:.3f}", cost


def _orbit_dice(head: Head, weights: Path) -> float:
    field = overview(head.scan)
    probability, grid = orbit_map(field, optic_model.load_model(weights)), field.grid
    return dice(probability > 0.5, orbit_mask(head, grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))))


def _contour_dice(head: Head, weights: Path) -> float:
    try:
        found = outline_optic(OrbitRegion.around(head.scan, head.orbits), weights).structures
    except InputError:
        return 0.0
    return float(np.mean([dice(c.mask.to_array(head.labels.shape), head.labels == i + 1) for i, c in enumerate(found)]))


def upscale_rows(data: Path, folder: Path) -> Iterator[Row]:
    mode, crops = Mode(4, through_plane=True), load_thin_crops(data, "val")
    truths = [whole_voxels(crop.hu, mode) for crop in crops if len(crop.hu) >= MIN_THICK_SLICES * mode.scale]
    for index, (name, _, seed) in enumerate(UPSCALE):
        weights, gains = folder / str(index) / "upscale-slices.safetensors", []
        for truth in truths:
            thick = reduced(truth, mode)
            gains.append(decibels(upscaled(thick, mode, weights), truth) - decibels(lanczos(thick, truth.shape), truth))
        cost = milliseconds(upscaled, np.zeros((MIN_THICK_SLICES, 128, 128), np.int16), mode, weights)
        yield "Thinner slices", name, seed, f"{np.mean(gains):+.2f} dB", cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/ablation"), metavar="FOLDER")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    train_all(options.data, options.output)
    rows = [row for rows in (nodule_rows, optic_rows, upscale_rows) for row in rows(options.data, options.output)]
    print(table(["Network", "Variant", "Seed", "Score", "Time, ms"], rows))


if __name__ == "__main__":
    main()
