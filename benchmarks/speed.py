"""`make bench`: times this checkout beside its rivals, on the CPU, and prints the tables.

It needs Linux, the data folder and a display.
"""

import argparse
import importlib.metadata
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.checkout import ROOT, Checkout
from benchmarks.inputs import Inputs
from benchmarks.parts import PARTS, Bench, Figure
from ctassist.cli.options import add_data, positive_int
from ctassist.datasets.crops import Crop
from ctassist.evaluation.markdown import table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at
from ctassist.inference.device import thread_count
from ctassist.metrics import dice
from ctassist.nodule.segmentation.model import load_model
from ctassist.scan import Mask

RIVAL_NODULES = 15
INSTRUCTION_SETS = ("avx2", "fma", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "asimd", "sve")


def beside_rivals(figures: list[Figure]) -> str:
    rows = []
    for figure in figures:
        rival = ["", ""]
        if figure.time_rival:
            seconds = figure.time_rival()
            rival = [f"{figure.rival}, {_time(seconds)}", f"{seconds / figure.seconds:.2f}"]
        rows.append([figure.what, _cost(figure), *rival])
    return table(["What", "CTAssist", "Rival", "Times as fast"], rows)


def beside_checkout(figures: list[Figure], others: list[Figure], name: str) -> str:
    rows = []
    for own, other in zip(figures, others, strict=True):
        rows.append([own.what, _cost(own), _cost(other), f"{other.seconds / own.seconds:.2f}"])
    return table(["What", "This checkout", name, "Times as fast"], rows)


def beside_sam(crops: list[Crop]) -> str:
    """SAM outlines only the clicked slice, so both are scored on that. Our time is for the whole mask."""
    from benchmarks.sam import Sam

    sam, dices, seconds = Sam(), [], []
    load_model()
    for crop in crops:
        index, row, column = click = clicks.inside(crop, 0)
        started = time.perf_counter()
        found = click_at(crop.scan, click, None)
        between = time.perf_counter()
        theirs = sam.outline(crop.hu[index], row, column)
        seconds.append((between - started, time.perf_counter() - between))
        ours = (found.mask if found else Mask.empty()).to_array(crop.hu.shape)[index]
        dices.append([dice(mask, crop.mask[index]) for mask in (ours, theirs)])
    rows = [
        ["Mean Dice on the clicked slice", *(f"{score:.3f}" for score in np.mean(dices, 0))],
        ["Median Dice on the clicked slice", *(f"{score:.3f}" for score in np.median(dices, 0))],
        ["Median time: the whole mask, and one slice", *map(_time, np.median(seconds, 0))],
    ]
    return table([f"{len(crops)} test nodules", "CTAssist", "SAM 2.1 tiny"], rows)


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _cost(figure: Figure) -> str:
    return _time(figure.seconds) + (f", {figure.megabytes:.0f} MB" if figure.megabytes else "")


def describe_machine() -> str:
    words = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model = re.search(r"model name\s*: (.*)", words)
    present = [name for name in INSTRUCTION_SETS if name in words.split()]
    absent = [name for name in ("avx512f", "avx512_bf16") if name not in present]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("onnxruntime", "torch"))
    sets = f"with {', '.join(present)}" + (f"; without {', '.join(absent)}" if absent else "")
    return f"{model[1] if model else 'Unknown processor'} ({sets}). Threads: {thread_count()}. {versions}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data(parser, required=True)
    parser.add_argument("--against", help="time another checkout too: its folder, or a revision")
    parser.add_argument("--only", choices=(*PARTS, "rival"), action="append", help="a part; 'rival' runs only if named")
    parser.add_argument("--sample", type=positive_int, help="take this many test nodules, for 'lesions' and 'rival'")
    parser.add_argument("--repeats", type=positive_int, default=3)
    options = parser.parse_args()
    print(describe_machine(), flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        inputs = Inputs(options.data.resolve(), folder)
        own = Checkout.of(str(ROOT), folder / "own")
        other = Checkout.of(options.against, folder / "other") if options.against else None

        def measure(part: str, checkout: Checkout) -> list[Figure]:
            return list(getattr(Bench(inputs, checkout, options.repeats, options.sample), part)())

        for part in options.only or PARTS:
            if part == "rival":
                print(f"\n{beside_sam(inputs.test_nodules(options.sample or RIVAL_NODULES))}", flush=True)
                continue
            figures = measure(part, own)
            print(f"\n{beside_rivals(figures)}", flush=True)
            if other:
                print(f"\n{beside_checkout(figures, measure(part, other), options.against)}", flush=True)


if __name__ == "__main__":
    main()
