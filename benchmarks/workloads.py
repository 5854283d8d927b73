"""The work that is timed inside a process. It keeps to documented names where it can, for `--against`."""

import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import ctassist

Point = Sequence[float]
# Idle threads of some libraries spin for a moment, and would slow whatever is timed next.
PAUSE_SECONDS = 0.1

best_seconds: dict[str, float] = {}


@contextmanager
def timed(step: str, pause_seconds: float = PAUSE_SECONDS) -> Iterator[None]:
    """Keeps the step's best time."""
    time.sleep(pause_seconds)
    started = time.perf_counter()
    yield
    best_seconds[step] = min(best_seconds.get(step, math.inf), time.perf_counter() - started)


def _new_path(name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=Path.cwd()), name)


def _start_host() -> Any:
    """Starts the tests' stand-in for the Slicer application, and returns their helpers for its scene."""
    __import__("host.application").application.start(Path(tempfile.mkdtemp(dir=Path.cwd())))
    return __import__("support.scene").scene


def _reload_scene(step: str) -> Any:
    """Saves the scene, and times opening it. Returns its first volume."""
    import slicer

    path = _new_path("scene.mrb")
    slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear(False)
    with timed(step):
        slicer.mrmlScene.ReadFromMRB(str(path), False)
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode")


def clicks(cases: dict[str, tuple[str, Point]], repeats: int) -> None:
    scene = _start_host()
    from LungNoduleSegLib.logic import LungNoduleSegLogic

    logic = LungNoduleSegLogic()
    for name, (path, click_mm) in cases.items():
        volume = scene.load_volume(ctassist.read_scan(path), _new_path("CT.nrrd"))
        for _ in range(2 * repeats + 1):
            with timed(name):
                nodule = logic.segmentNodule(volume, click_mm)
            logic.removeNodule(nodule)
    logic.close()


def lesions_from_python(lesions: list[tuple[str, Point]]) -> None:
    """Each is clicked once, and the first twice, which loads the network. A refusal takes its time too."""
    for path, click_mm in [lesions[0], *lesions]:
        scan = ctassist.read_scan(path)
        with timed(path, 0), suppress(ctassist.NoNoduleError):
            ctassist.segment_nodule(scan, click_mm)


def lesions_in_scene(lesions: list[tuple[str, Point]]) -> None:
    """The same, each as the first nodule of a scene, whose segmentation the click therefore has to make."""
    scene = _start_host()
    import slicer

    from CTAssistLib.checks import note_loaded_volumes
    from LungNoduleSegLib.logic import LungNoduleSegLogic

    logic = LungNoduleSegLogic()
    for path, click_mm in [lesions[0], *lesions]:
        volume = scene.load_volume(ctassist.read_scan(path), _new_path("CT.nrrd"))
        # In Slicer a timer does this as soon as a volume is loaded.
        note_loaded_volumes()
        with timed(path, 0), suppress(ctassist.NoNoduleError):
            logic.segmentNodule(volume, click_mm)
        slicer.mrmlScene.Clear(False)
    logic.close()


def find(series: str, repeats: int) -> None:
    """The time includes reading the series."""
    for _ in range(repeats + 1):
        with timed("find"):
            ctassist.find_nodules(series)


def head(series: str, repeats: int) -> None:
    scan = ctassist.read_scan(series)
    for _ in range(repeats + 1):
        with timed("head"):
            ctassist.contour_optic(scan)


def organs(series: str, t1: str, repeats: int) -> None:
    """The MR is in place already, and its registration is left out."""
    from ctassist.optic.mr import registration
    from ctassist.optic.mr.read import read_mr

    scan, mr = ctassist.read_scan(series), read_mr(t1)
    with patch.object(registration, "register_mr", return_value=np.eye(4)):
        for _ in range(repeats + 1):
            for chosen, given in product(("pathway", "all"), (None, mr)):
                with timed(f"{chosen} with MR" if given else chosen):
                    found = ctassist.contour_optic(scan, organs=chosen, mr=given)
                # What is refused or left out would be quick for the wrong reason.
                drawn = {each.name: each.drawn_from for each in found.structures if each.mask.count}
                assert drawn["OpticChiasm"] == ("mr" if given else "ct"), found.mr_refusal
                assert chosen == "pathway" or {"Brainstem", "Cochlea_L", "Hippocampus_L" if given else "Eye_L"} <= {
                    *drawn
                }


def upscale(cases: dict[str, tuple[str, int, str]], repeats: int) -> None:
    """A case divides "slices" or "pixels" by a scale, or asks for that "pixel_mm"."""
    for name, (path, scale, way) in cases.items():
        scan = ctassist.read_scan(path)
        options: dict[str, Any] = {"scale": scale, "through_plane": way == "slices"}
        if way == "pixel_mm":
            options = {way: scan.grid.spacing_mm[1] / scale}
        for _ in range(max(2, repeats)):
            with timed(name):
                ctassist.upscale(scan, **options)


def read(series: str, repeats: int) -> None:
    import SimpleITK as sitk

    for _ in range(repeats + 1):
        with timed("ours"):
            ctassist.read_scan(series)
        with timed("SimpleITK"):
            sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(series))


def nodule_features(series: str, clicks_mm: list[Point], repeats: int) -> None:
    """The prior is the same CT, shifted sideways."""
    scene = _start_host()
    from LungNoduleSegLib.logic import LungNoduleSegLogic

    logic, volume = LungNoduleSegLogic(), scene.load_dicom(Path(series))
    nodules = [logic.segmentNodule(volume, click_mm, force=True) for click_mm in clicks_mm]
    for turn in range(repeats):
        with timed("loosen a mask"):
            nodules[0] = logic.setLooseness(nodules[0], 0.1 * (turn + 1))
        with timed("list the nodules"):
            logic.nodules(volume)
        with timed("export the table"):
            logic.exportCsv(volume, _new_path("nodules.csv"))
        with timed("export the report"):
            logic.exportReport(volume, _new_path("report.html"))
        with timed("export SEG and SR"):
            logic.exportDicom(volume, _new_path("dicom"))
    volume = _reload_scene("open the scene")
    with timed("list the nodules of an opened scene"):
        logic.nodules(volume)
    scan = ctassist.read_scan(series)
    prior = scene.load_volume(ctassist.Scan(np.roll(scan.hu, 5, axis=2), scan.grid), _new_path("prior.nrrd"))
    with timed("compare with a prior"):
        logic.compare(volume, prior, intervalDays=200)
    logic.close()


def optic_features(series: str, repeats: int) -> None:
    scene = _start_host()
    from OpticNerveSegLib.logic import OpticNerveSegLogic

    logic, volume = OpticNerveSegLogic(), scene.load_dicom(Path(series))
    for _ in range(2):
        with timed("contour"):
            node = logic.contourOptic(volume)
    for turn in range(repeats):
        for margin_mm in (3, 10):
            with timed(f"PRVs of {margin_mm} mm"):
                logic.setPrvMargin(node, margin_mm - turn / 100)
        logic.setPrvMargin(node, 3)
        with timed("export the RTSTRUCT"):
            logic.exportRtstruct(node, _new_path("rtstruct.dcm"))
        with timed("export the SEG"):
            logic.exportSeg(node, _new_path("seg.dcm"))
    _reload_scene("open the scene")
    logic.close()


class _PlannedError(Exception):
    """Ends a batch when it first reports its progress."""


def plan_batch(cohort: str) -> None:
    def stop(*_progress: object) -> None:
        raise _PlannedError

    with timed("plan"), suppress(_PlannedError):
        ctassist.run_batch("nodule", cohort, _new_path("results"), progress=stop)


if __name__ == "__main__":
    globals()[sys.argv[1]](*json.loads(sys.argv[2]))
    Path("seconds.json").write_text(json.dumps(best_seconds), encoding="utf-8")
