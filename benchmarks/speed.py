"""`make bench`: each job beside its baseline, on this machine's CPU. It needs the data folder and a display."""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

import ctassist
from benchmarks import workloads
from benchmarks.measuring import MATRIX_OPERATIONS, Run, best_of, matrix_runs, operations, peak_bytes
from benchmarks.rival_networks import vdsr
from ctassist import Scan
from ctassist.cli.options import add_data, positive_int
from ctassist.datasets import samples
from ctassist.datasets.heads import load_heads
from ctassist.evaluation.markdown import table
from ctassist.evaluation.optic.atlas import atlas_labels

ROOT = Path(__file__).parents[1]
PARTS = ("nodule", "optic", "upscale", "reading")
Row = tuple[str, str, str, str]


class Bench:
    def __init__(self, data: Path, folder: Path, repeats: int) -> None:
        self.data, self.folder, self.repeats, self.rate = data, folder, repeats, 0.0
        for name, archive in (("chest", samples.CHEST_ARCHIVE), ("head", samples.HEAD_ARCHIVE)):
            with tarfile.open(data / archive) as file:
                file.extractall(folder / name, filter="data")
        self.chest = ctassist.read_scan(folder / "chest")

    def nodule(self) -> Iterator[Row]:
        image, alone = (
            workloads.level_set_input(self.chest),
            lambda: ctassist.segment_nodule(self.chest, samples.CHEST_CLICK_MM),
        )
        clicks, clear = _clicks_in_a_scene(self.folder, {n: workloads.with_slices(self.chest, n) for n in (100, 1000)})
        times = self._times(
            {**clicks, "baseline": lambda: workloads.level_set(image), "engine": alone}, self.repeats + 1, clear
        )
        yield _ratio("Click to segment in the scene, against a level set", times["100"], times["baseline"], "at most 2")
        yield _ratio("The same on 1,000 slices, against 100", times["1000"], times["100"], "at most 1.2")
        yield self._share("`segment_nodule` alone", alone, times["engine"])
        yield _memory("Nodule", *peak_bytes("benchmarks.workloads:nodule", self.folder / "chest"), "")

    def optic(self) -> Iterator[Row]:
        heads = [head for head in load_heads(self.data) if head.fold is not None]
        head = next(head for head in heads if head.id in samples.HEAD_ARCHIVE)
        atlases = [other for other in heads if other.fold != head.fold]
        runs: dict[str, Run] = {
            "ours": lambda: ctassist.contour_optic(head.scan),
            "baseline": lambda: atlas_labels(head, atlases),
        }
        times = self._times(runs, self.repeats)
        yield _ratio("Multi-atlas registration, against a whole head", times["baseline"], times["ours"], "at least 20")
        yield self._share("`contour_optic`", runs["ours"], times["ours"])
        for slices in (len(head.scan.hu), 1000):
            peak = peak_bytes("benchmarks.workloads:optic", self.folder / "head", slices)
            yield _memory(f"Optic, {slices:,} slices", *peak, "under 1.5 GB")

    def upscale(self) -> Iterator[Row]:
        box = (slice(85, 86), *self.chest.grid.box[1:])
        one, rival = Scan(self.chest.hu[box], self.chest.grid.crop(box)), vdsr().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

        @torch.inference_mode()
        def baseline() -> torch.Tensor:
            large = torch.nn.functional.interpolate(
                torch.from_numpy(one.hu[None] / np.float32(1000)), scale_factor=2, mode="bicubic"
            )
            return large + rival(large)

        times = self._times({"ours": lambda: ctassist.upscale(one), "baseline": baseline}, self.repeats)
        yield _ratio("VDSR, against ours, one 512-pixel slice at x2", times["baseline"], times["ours"], "at least 8")
        yield self._share("`upscale`", lambda: ctassist.upscale(one), times["ours"])
        yield self._share("VDSR", baseline, times["baseline"])
        yield _memory("Upscaling", *peak_bytes("benchmarks.workloads:upscale_slice", self.folder / "chest"), "")
        series = [workloads.write_long_series(self.folder / str(n), self.chest, n) for n in (100, 1000)]
        turns = [
            [peak_bytes("benchmarks.workloads:stream", s, self.folder / f"{s.name}-{turn}.nrrd") for s in series]
            for turn in range(min(self.repeats, 3))
        ]
        (short_bytes, short), (long_bytes, long) = np.min(turns, 0)
        yield _ratio("Streaming 1,000 slices of 128 pixels, against 100", long, short, "about 10")
        yield (
            "Their peak memory",
            f"{long_bytes / 1e6:.0f} MB against {short_bytes / 1e6:.0f} MB",
            f"{long_bytes / short_bytes:.2f}",
            "flat",
        )

    def reading(self) -> Iterator[Row]:
        assert self.chest.dicom
        folder = self.chest.dicom.files[0].parent
        runs: dict[str, Run] = {
            "ours": lambda: ctassist.read_scan(folder),
            "baseline": lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))),
            "help": lambda: subprocess.run(
                [sys.executable, "-m", "ctassist", "--help"], capture_output=True, check=True
            ),
        }
        times = self._times(runs, self.repeats)
        yield _ratio("Reading the chest's DICOM, against SimpleITK", times["ours"], times["baseline"], "at most 1.3")
        yield "`ctassist --help`", f"{times['help']:.2f} s", "", ""

    def _times(self, runs: dict[str, Run], repeats: int, between: Run = lambda: None) -> dict[str, float]:
        """The matrix rate is taken in the same turns, since the machine's speed drifts."""
        matrices = matrix_runs()
        times = best_of(matrices | runs, repeats, between)
        self.rate = MATRIX_OPERATIONS / min(times[name] for name in matrices)
        return times

    def _share(self, name: str, run: Run, seconds: float) -> Row:
        share = operations(run) / seconds / self.rate
        return name, f"{seconds:.2f} s, at {share:.0%} of {self.rate / 1e9:.0f} GFLOP/s", "", ""


def _clicks_in_a_scene(folder: Path, scans: dict[int, Scan]) -> tuple[dict[str, Run], Run]:
    """Through the module's logic and its worker process, on the tests' host."""
    sys.path[:0] = [str(ROOT / "Testing"), str(ROOT / "LungNoduleSeg")]
    __import__("host.application").application.start(folder)
    from CTAssistLib.volumes import add_volume
    from LungNoduleSegLib.logic import LungNoduleSegLogic

    logic = LungNoduleSegLogic()
    volumes = {str(n): add_volume(scan.hu, scan.grid, "CT") for n, scan in scans.items()}

    def click(name: str) -> Run:
        return lambda: logic.segmentNodule(volumes[name], samples.CHEST_CLICK_MM)

    def clear() -> None:
        for nodule in (nodule for volume in volumes.values() for nodule in logic.nodules(volume)):
            logic.removeNodule(nodule)
        # Idle threads spin for a moment, and would slow whatever is timed next.
        time.sleep(0.3)

    return {name: click(name) for name in volumes}, clear


def _ratio(name: str, seconds: float, against: float, target: str) -> Row:
    return name, f"{seconds:.3g} s against {against:.3g} s", f"{seconds / against:.2f}", target


def _memory(name: str, peak: int, scan_bytes: int, target: str) -> Row:
    return f"{name}: peak memory beyond the scan", f"{(peak - scan_bytes) / 1e9:.2f} GB", "", target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data(parser, required=True)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--repeats", type=positive_int, default=5)
    options = parser.parse_args()
    os.environ["CTASSIST_DEVICE"] = "cpu"
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.data, Path(folder), options.repeats)
        print(f"torch {torch.__version__}, {torch.get_num_threads()} threads.\n")
        rows = [row for part in options.only or PARTS for row in getattr(bench, part)()]
    print(table(["What", "Measured", "Ratio", "Target"], rows))


if __name__ == "__main__":
    main()
