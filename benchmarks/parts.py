"""What `make bench` measures in a checkout. Each part is a method that yields figures."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

import ctassist
from benchmarks import baselines
from benchmarks.checkout import Checkout, Cost
from benchmarks.inputs import Inputs, Point
from ctassist.datasets.samples import CHEST_CLICK_MM

PARTS = ("click", "lesions", "find", "head", "organs", "upscale", "commands", "features", "growth")
QUANTILES = {"median": 0.5, "slowest tenth, from": 0.9}
SLAB_SLICES = 3
MANY_NODULES = 20


@dataclass(frozen=True)
class Figure:
    what: str
    seconds: float
    megabytes: float | None = None
    """The peak memory of the process."""
    rival: str = ""
    time_rival: Callable[[], float] | None = None
    """Gives the rival's seconds on the same input."""


@dataclass(frozen=True)
class Bench:
    inputs: Inputs
    checkout: Checkout
    repeats: int
    sample: int | None

    def click(self) -> Iterator[Figure]:
        cases = {
            "26 mm nodule": (self.inputs.chest_series, list(CHEST_CLICK_MM)),
            "12 mm nodule, 1 mm slices": self.inputs.outside_nodule(),
        }
        seconds = self._seconds("clicks", cases, self.repeats)
        for name, (path, click_mm) in cases.items():
            level_set = partial(baselines.level_set_seconds, ctassist.read_scan(path), click_mm, 2 * self.repeats + 1)
            yield Figure(f"A click in the scene, {name}", seconds[name], rival="Level set", time_rival=level_set)

    def lesions(self) -> Iterator[Figure]:
        lesions = self.inputs.lesions(self.sample)

        @cache
        def level_sets() -> list[float]:
            return [baselines.level_set_seconds(ctassist.read_scan(path), click_mm, 1) for path, click_mm in lesions]

        def level_set(share: float) -> float:
            return float(np.quantile(level_sets(), share))

        for place, workload in (("from Python", "lesions_from_python"), ("in the scene", "lesions_in_scene")):
            seconds = list(self._seconds(workload, lesions).values())
            for name, share in QUANTILES.items():
                what, ours = f"A click {place}, {len(lesions)} lesions: {name}", float(np.quantile(seconds, share))
                yield Figure(what, ours, rival="Level set", time_rival=partial(level_set, share))

    def find(self) -> Iterator[Figure]:
        for slices in (300, 1000):
            seconds, cost = self.checkout.workload("find", self.inputs.chest_in_slices(slices), min(self.repeats, 2))
            yield Figure(f"`find_nodules` on DICOM, {slices:,} slices", seconds["find"], cost.megabytes)

    def head(self) -> Iterator[Figure]:
        seconds = self._seconds("head", self.inputs.head_series, self.repeats)["head"]
        atlas = partial(baselines.atlas_seconds, self.inputs.data)
        yield Figure("`contour_optic` on a whole head", seconds, rival="Multi-atlas registration", time_rival=atlas)

    def organs(self) -> Iterator[Figure]:
        seconds = self._seconds("organs", self.inputs.head_series, self.inputs.t1_at_head(), self.repeats)
        for organs in seconds:
            yield Figure(f"Organs: {organs}", seconds[organs])

    def upscale(self) -> Iterator[Figure]:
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
        seconds = self._seconds("upscale", cases, self.repeats)
        vdsr = cache(partial(baselines.vdsr_seconds, ctassist.read_scan(chest).hu[1]))
        for name, (path, _scale, way) in cases.items():
            if path == chest and way != "slices":
                yield Figure(f"Upscaling {name}", seconds[name] / SLAB_SLICES, rival="VDSR", time_rival=vdsr)
            else:
                yield Figure(f"Upscaling {name}", seconds[name] / SLAB_SLICES)

    def commands(self) -> Iterator[Figure]:
        chest, head, results = self.inputs.chest_series, self.inputs.head_series, ("-o", "results")
        cohort = self.inputs.folder / "clicks.csv"
        cohort.write_text("id,path,R,A,S\n" + "".join(f"p{n},{chest},{_text(CHEST_CLICK_MM)}\n" for n in range(4)))
        for what, arguments in (
            ("`ctassist --help`", ("--help",)),
            ("`ctassist nodule` on DICOM", ("nodule", chest, *_clicks([list(CHEST_CLICK_MM)]), *results)),
            ("`ctassist optic` on DICOM", ("optic", head, *results)),
            ("`ctassist batch nodule`, 4 chests", ("batch", "nodule", cohort, *results)),
        ):
            cost = self._best_turn(*arguments)
            yield Figure(what, cost.seconds, cost.megabytes)
        seconds = self._seconds("read", chest, self.repeats)
        what = "`read_scan`, the chest's DICOM"
        yield Figure(what, seconds["ours"], rival="SimpleITK", time_rival=lambda: seconds["SimpleITK"])

    def features(self) -> Iterator[Figure]:
        many = self.inputs.chest_with_nodules(MANY_NODULES, len(self.inputs.chest.hu))
        for subject, workload, arguments in (
            ("1 nodule", "nodule_features", (self.inputs.chest_series, [CHEST_CLICK_MM])),
            (f"{MANY_NODULES} nodules", "nodule_features", many),
            ("A head", "optic_features", (self.inputs.head_series,)),
        ):
            for step, seconds in self._seconds(workload, *arguments, min(self.repeats, 2)).items():
                yield Figure(f"{subject} in the scene: {step}", seconds)

    def growth(self) -> Iterator[Figure]:
        for cases in (500, 5000):
            seconds, cost = self.checkout.workload("plan_batch", self.inputs.cohort(cases))
            yield Figure(f"Planning {cases:,} cases", seconds["plan"], cost.megabytes)
        for count, slices in ((10, 64), (100, 640)):
            series, clicks_mm = self.inputs.chest_with_nodules(count, slices)
            self.checkout.command("nodule", series, *_clicks(clicks_mm), "--force", "-o", series.name)
            cost = self.checkout.command("report", series, series.name, "--setting", "screening")
            yield Figure(f"Exporting {count} nodules on {slices} slices", cost.seconds, cost.megabytes)
        for slices in (100, 1000):
            cost = self.checkout.command("upscale", self.inputs.long_series(slices), "-o", f"{slices}.nrrd")
            yield Figure(f"Upscaling {slices:,} slices of 64 pixels to disk", cost.seconds, cost.megabytes)

    def _seconds(self, workload: str, *arguments: object) -> dict[str, float]:
        return self.checkout.workload(workload, *arguments)[0]

    def _best_turn(self, *arguments: object) -> Cost:
        costs = []
        for _ in range(self.repeats):
            shutil.rmtree(self.checkout.scratch / "results", ignore_errors=True)
            costs.append(self.checkout.command(*arguments))
        return min(costs, key=lambda cost: cost.seconds)


def _text(point: Point | tuple[float, ...]) -> str:
    return ",".join(f"{value:.2f}" for value in point)


def _clicks(points: list[Point]) -> list[str]:
    return [f"--click={_text(point)}" for point in points]
