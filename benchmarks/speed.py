"""`make bench`: times this checkout beside an earlier one and the baselines, on the CPU, and prints the tables.

It needs Linux, the data folder and a display.
"""

import argparse
import importlib.metadata
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ctassist
from benchmarks import baselines
from benchmarks.checkout import ROOT, Checkout, Cost
from benchmarks.inputs import Inputs, Point
from ctassist.cli.options import add_data, positive_int
from ctassist.datasets.samples import CHEST_CLICK_MM
from ctassist.evaluation.markdown import table
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at
from ctassist.inference.device import thread_count
from ctassist.metrics import dice
from ctassist.nodule.segmentation.model import load_model
from ctassist.scan import Mask

Row = tuple[str, ...]
COMPARED = ["What", "Earlier", "Now", "Ratio", "Target"]
HEADINGS = {
    "click": COMPARED,
    "lesions": COMPARED,
    "rival": ["What", "SAM 2.1 tiny", "CTAssist", "Ratio"],
    "find": ["What", "Searching", "Reading it with SimpleITK", "Ratio", "Target"],
    "head": COMPARED,
    "organs": ["What", "Without", "With", "Ratio", "Target"],
    "upscale": COMPARED,
    "commands": COMPARED,
    "features": COMPARED,
    "growth": ["What", "Small", "Ten times as large", "Ratio", "Target"],
}
OPTIONAL = ("rival",)
RIVAL_NODULES = 15
QUANTILES = {"median": 0.5, "slowest tenth, from": 0.9}
INSTRUCTION_SETS = ("avx2", "fma", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile", "asimd", "sve")
SLAB_SLICES = 3
MANY_NODULES = 20


class Bench:
    """Each part is a method that yields rows."""

    def __init__(self, inputs: Inputs, now: Checkout, earlier: Checkout, repeats: int, sample: int | None) -> None:
        self.inputs, self.now, self.earlier, self.repeats, self.sample = inputs, now, earlier, repeats, sample

    def click(self) -> Iterator[Row]:
        cases = {
            "26 mm nodule": (self.inputs.chest_series, list(CHEST_CLICK_MM)),
            "12 mm nodule, 1 mm slices": self.inputs.outside_nodule(),
        }
        earlier, now = self._both("clicks", cases)
        for name, (path, click_mm) in cases.items():
            yield _faster(f"Click to mask in the scene, {name}", earlier[name], now[name], "2")
            level_set = baselines.level_set_seconds(ctassist.read_scan(path), click_mm, 2 * self.repeats + 1)
            yield _baseline("a level set", level_set, earlier[name], now[name], "over 1")

    def lesions(self) -> Iterator[Row]:
        lesions = self.inputs.lesions(self.sample)
        level_set = [baselines.level_set_seconds(ctassist.read_scan(path), click_mm, 1) for path, click_mm in lesions]
        for place, workload in (("from Python", "lesions_from_python"), ("in the scene", "lesions_in_scene")):
            both = [list(checkout.workload(workload, lesions)[0].values()) for checkout in (self.earlier, self.now)]
            for name, share in QUANTILES.items():
                earlier, now, theirs = np.quantile([*both, level_set], share, axis=1).tolist()
                yield _faster(f"A click {place}, {len(lesions)} lesions: {name}", earlier, now, "2")
                yield _baseline("a level set", theirs, earlier, now, "over 1")

    def rival(self) -> Iterator[Row]:
        """SAM outlines only the clicked slice, so both are scored on that. Our time is for the whole mask."""
        from benchmarks.sam import Sam

        sam, crops, dices, seconds = Sam(), self.inputs.test_nodules(self.sample or RIVAL_NODULES), [], []
        load_model()
        for crop in crops:
            index, row, column = click = clicks.inside(crop, 0)
            started = time.perf_counter()
            found = click_at(crop.scan, click, None)
            between = time.perf_counter()
            theirs = sam.outline(crop.hu[index], row, column)
            seconds.append((time.perf_counter() - between, between - started))
            ours = (found.mask if found else Mask.empty()).to_array(crop.hu.shape)[index]
            dices.append([dice(mask, crop.mask[index]) for mask in (theirs, ours)])
        for name, figures in (("Mean", np.mean(dices, 0)), ("Median", np.median(dices, 0))):
            yield f"{name} Dice on the clicked slice, {len(crops)} test nodules", *(f"{x:.3f}" for x in figures), ""
        slow, quick = np.median(seconds, 0)
        yield "Median time: one slice, and the whole mask", _seconds(slow), _seconds(quick), f"{slow / quick:.0f}"

    def find(self) -> Iterator[Row]:
        for slices in (300, 1000):
            series = self.inputs.chest_in_slices(slices)
            searching, cost = self.now.workload("find", series, min(self.repeats, 2))
            seconds, reading = searching["find"], self.now.workload("read", series, 1)[0]["SimpleITK"]
            target = "at most 15" if slices == 300 else ""
            name = f"`find_nodules` on DICOM, {slices:,} slices"
            yield name, _seconds(seconds), _seconds(reading), f"{seconds / reading:.2f}", target
            yield "Its peak memory", f"{cost.megabytes:.0f} MB", "", "", target and "under 2 GB"

    def head(self) -> Iterator[Row]:
        earlier, now = (seconds["head"] for seconds in self._both("head", self.inputs.head_series))
        yield _faster("`contour_optic` on a whole head", earlier, now, "3")
        yield _baseline("multi-atlas registration", baselines.atlas_seconds(self.inputs.data), earlier, now)

    def organs(self) -> Iterator[Row]:
        seconds = self.now.workload("organs", self.inputs.head_series, self.inputs.t1_at_head(), self.repeats)[0]
        for name, less, more, target in (
            ("All organs of a head, against the pathway alone", "pathway", "all", "at most 3"),
            ("The pathway with an MR, less its registration", "pathway", "pathway with MR", "at most 5"),
            ("All organs with an MR, less its registration", "all", "all with MR", "at most 5"),
        ):
            yield name, _seconds(seconds[less]), _seconds(seconds[more]), f"{seconds[more] / seconds[less]:.2f}", target

    def upscale(self) -> Iterator[Row]:
        inputs = self.inputs
        chest = inputs.slab(inputs.chest, "chest", SLAB_SLICES)
        head = inputs.slab(ctassist.read_scan(inputs.data / "pairs" / "phantom_5mm.nrrd"), "head", SLAB_SLICES)
        patch = inputs.slab(inputs.chest, "patch", SLAB_SLICES, slice(220, 348))
        cases = {
            "to half the `pixel_mm`, a chest slice": (chest, 2, "pixel_mm"),
            "x2, a chest slice": (chest, 2, "pixels"),
            "x2, a head phantom, 192 pixels square": (head, 2, "pixels"),
            "2 between slices, a chest slice": (chest, 2, "slices"),
            "2 between slices, a head phantom, 192 pixels square": (head, 2, "slices"),
            "x4, 128 pixels square": (patch, 4, "pixels"),
            "x8, 128 pixels square": (patch, 8, "pixels"),
        }
        earlier, now = self._both("upscale", cases)
        for name, (path, scale, way) in cases.items():
            before, after = earlier[name] / SLAB_SLICES, now[name] / SLAB_SLICES
            yield _faster(f"Upscaling {name}", before, after, "2" if scale == 2 else "")
            if path == chest and way != "slices":
                yield _baseline("VDSR", baselines.vdsr_seconds(ctassist.read_scan(chest).hu[1]), before, after)

    def commands(self) -> Iterator[Row]:
        chest, head, results = self.inputs.chest_series, self.inputs.head_series, ("-o", "results")
        cohort = self.inputs.folder / "clicks.csv"
        cohort.write_text("id,path,R,A,S\n" + "".join(f"p{n},{chest},{_text(CHEST_CLICK_MM)}\n" for n in range(4)))
        earlier, now = self._command("--help")
        yield _faster("`ctassist --help`", earlier.seconds, now.seconds, "5")
        for name, arguments in (("nodule", (chest, *_clicks([list(CHEST_CLICK_MM)]))), ("optic", (head,))):
            earlier, now = self._command(name, *arguments, *results)
            yield _faster(f"`ctassist {name}` on DICOM", earlier.seconds, now.seconds, "2.5")
            yield _memory(earlier, now, "at most 0.6")
        earlier, now = self._command("batch", "nodule", cohort, *results, repeats=1)
        yield _faster("`ctassist batch nodule`, 4 chests", earlier.seconds, now.seconds)
        earlier_read, now_read = self._both("read", chest)
        yield _faster("`read_scan`, the chest's DICOM", earlier_read["ours"], now_read["ours"])
        yield _baseline("SimpleITK", now_read["SimpleITK"], earlier_read["ours"], now_read["ours"])

    def features(self) -> Iterator[Row]:
        many = self.inputs.chest_with_nodules(MANY_NODULES, len(self.inputs.chest.hu))
        for subject, workload, arguments in (
            ("1 nodule", "nodule_features", (self.inputs.chest_series, [CHEST_CLICK_MM])),
            (f"{MANY_NODULES} nodules", "nodule_features", many),
            ("A head", "optic_features", (self.inputs.head_series,)),
        ):
            earlier, now = self._both(workload, *arguments, repeats=min(self.repeats, 2))
            for step in now:
                yield _faster(f"{subject} in the scene: {step}", earlier[step], now[step])

    def growth(self) -> Iterator[Row]:
        plans = [self.now.workload("plan_batch", self.inputs.cohort(cases)) for cases in (500, 5000)]
        small, large = (Cost(seconds["plan"], cost.megabytes) for seconds, cost in plans)
        yield from _grown("Planning 500 and 5,000 cases", small, large, "at most 10")
        exports, streams = [], []
        for count, slices in ((10, 64), (100, 640)):
            series, clicks_mm = self.inputs.chest_with_nodules(count, slices)
            self.now.command("nodule", series, *_clicks(clicks_mm), "--force", "-o", series.name)
            exports.append(self.now.command("report", series, series.name, "--setting", "screening"))
        yield from _grown("Exporting 10 nodules on 64 slices, and 100 on 640", exports[0], exports[1], "at most 10")
        for slices in (100, 1000):
            streams.append(self.now.command("upscale", self.inputs.long_series(slices), "-o", f"{slices}.nrrd"))
        yield from _grown("Upscaling 100 and 1,000 slices of 64 pixels to disk", streams[0], streams[1], "about 1")

    def _both(self, workload: str, *arguments: object, repeats: int = 0) -> list[dict[str, float]]:
        checkouts = (self.earlier, self.now)
        return [checkout.workload(workload, *arguments, repeats or self.repeats)[0] for checkout in checkouts]

    def _command(self, *arguments: object, repeats: int = 0) -> list[Cost]:
        """Returns the earlier checkout's best turn, and this one's."""
        turns: dict[Checkout, list[Cost]] = {self.earlier: [], self.now: []}
        for _ in range(repeats or self.repeats):
            for checkout, costs in turns.items():
                shutil.rmtree(checkout.scratch / "results", ignore_errors=True)
                costs.append(checkout.command(*arguments))
        return [min(costs, key=lambda cost: cost.seconds) for costs in turns.values()]


def _text(point: Point | tuple[float, ...]) -> str:
    return ",".join(f"{value:.2f}" for value in point)


def _clicks(points: list[Point]) -> list[str]:
    return [f"--click={_text(point)}" for point in points]


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _faster(name: str, earlier: float, now: float, target: str = "") -> Row:
    return name, _seconds(earlier), _seconds(now), f"{earlier / now:.2f}", target


def _baseline(name: str, seconds: float, earlier: float, now: float, target: str = "") -> Row:
    speeds = (f"{seconds / ours:.2f} times" for ours in (earlier, now))
    return f"Its speed against {name} ({_seconds(seconds)})", *speeds, "", target


def _memory(first: Cost, second: Cost, target: str) -> Row:
    sizes = (f"{cost.megabytes:.0f} MB" for cost in (first, second))
    return "Its peak memory", *sizes, f"{second.megabytes / first.megabytes:.2f}", target


def _grown(name: str, small: Cost, large: Cost, memory_target: str) -> Iterator[Row]:
    yield name, _seconds(small.seconds), _seconds(large.seconds), f"{large.seconds / small.seconds:.2f}", "at most 10"
    yield _memory(small, large, memory_target)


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
    parser.add_argument("--against", default="58e8801", help="a checkout's folder, or a revision (default: 0.4.0's)")
    parser.add_argument("--only", choices=HEADINGS, action="append", help="a part; 'rival' runs only if it is named")
    parser.add_argument("--sample", type=positive_int, help="take this many test nodules, for 'lesions' and 'rival'")
    parser.add_argument("--repeats", type=positive_int, default=3)
    options = parser.parse_args()
    print(describe_machine(), flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        now, earlier = Checkout.of(str(ROOT), folder / "now"), Checkout.of(options.against, folder / "earlier")
        bench = Bench(Inputs(options.data.resolve(), folder), now, earlier, options.repeats, options.sample)
        for part in options.only or [name for name in HEADINGS if name not in OPTIONAL]:
            print(f"\n{table(HEADINGS[part], list(getattr(bench, part)()))}", flush=True)


if __name__ == "__main__":
    main()
