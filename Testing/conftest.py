import gc
import json
import os
import shutil
import subprocess
import sys
import tarfile
import types
from collections import Counter
from pathlib import Path

import pytest
import SimpleITK as sitk
from filelock import FileLock

from ctassist.datasets import samples
from support.network_outputs import RememberingSession
from support.scans import array_on

# The exporter's packages can import ONNX Runtime before the engine has switched its telemetry off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest.register_assert_rewrite("support.four_rounds", "support.patient_machine")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"May not be skipped: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here stays to the end, so the garbage collector need never go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Several processes end together if the quick files come last: those with many tests, and none of real CT."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        counts = Counter(item.path for item in items)
        real = {item.path for item in items if "data" in item.fixturenames}
        items.sort(key=lambda item: (item.path not in real, counts[item.path], item.path))


@pytest.fixture(scope="session", autouse=True)
def remembered_network_outputs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctassist.inference.runner.Session", RememberingSession)
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """Gives a folder that `fill` has filled, once for all the processes of a run. Tests only read it."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def folder(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                partial = tmp_path_factory.mktemp(name)
                fill(partial)
                partial.rename(root / name)
        return root / name

    return folder


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CTASSIST_DATA", ""))
    if not (folder / "nodules" / "index.csv").is_file():
        pytest.skip("needs real CT: set CTASSIST_DATA to the data folder (docs/researcher/training.md)")
    return folder.resolve()


@pytest.fixture
def whole_lungs(monkeypatch):
    """Lets a small cube of lung pass for a whole chest. In screening it would be category 0."""
    monkeypatch.setattr("ctassist.nodule.review.worksheet.Worksheet.coverage", lambda worksheet: "whole")


def _unpack(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")


@pytest.fixture(scope="session")
def chest_series(data, shared_folder):
    return shared_folder("chest", lambda folder: _unpack(data / samples.CHEST_ARCHIVE, folder))


@pytest.fixture(scope="session")
def four_rounds(chest_series, shared_folder):
    from support.four_rounds import write_rounds

    return sorted(shared_folder("rounds", lambda folder: write_rounds(chest_series, folder)).iterdir())


@pytest.fixture(scope="session")
def dicom_cases(data, shared_folder):
    folder = shared_folder("cases", lambda folder: _unpack(data / "series" / "dicom-cases.tar.bz2", folder))
    return next(folder.rglob("gantry_tilt")).parent


@pytest.fixture(scope="session")
def head_series(data, shared_folder):
    return next(shared_folder("head", lambda folder: _unpack(data / samples.HEAD_ARCHIVE, folder)).iterdir())


@pytest.fixture(scope="session")
def head_labels(data):
    return sitk.GetArrayFromImage(sitk.ReadImage(data / "optic" / "0522c0002_labels.nrrd"))


@pytest.fixture(scope="session")
def validator():
    """Gives the errors that dciodvfy finds in a file."""
    _require("dciodvfy", "dicom3tools")

    def errors(path):
        lines = subprocess.run(["dciodvfy", path], capture_output=True, errors="replace").stderr.splitlines()
        assert {"CTImage", "RTStructureSet", "Segmentation", "EnhancedSR", "SCImage"} & set(lines), lines
        return {line for line in lines if line.startswith("Error")}

    return errors


@pytest.fixture(scope="session")
def rasterise(tmp_path_factory):
    """Gives each ROI of a structure set as plastimatch draws it on a reference image."""
    _require("plastimatch", "plastimatch")

    def masks(path, reference):
        folder = tmp_path_factory.mktemp("plastimatch")
        sitk.WriteImage(sitk.Cast(reference, sitk.sitkUInt8), folder / "reference.nrrd", useCompression=True)
        options = ["--fixed", folder / "reference.nrrd", "--output-prefix", folder / "rois", "--prefix-format", "nrrd"]
        subprocess.run(["plastimatch", "convert", "--input", path, "--xor-contours", *options], check=True)
        return {file.stem: sitk.GetArrayFromImage(sitk.ReadImage(file)) > 0 for file in (folder / "rois").iterdir()}

    return masks


def _require(program, package):
    if not shutil.which(program):
        pytest.skip(f"needs {program}, from Debian's package {package}")


@pytest.fixture(scope="session")
def dcmqi(tmp_path_factory):
    """Reads a SEG's masks onto a reference image, and a measurement report's groups, with dcmqi."""

    def run(program, *arguments):
        subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True, capture_output=True)

    def masks(path, reference):
        folder = tmp_path_factory.mktemp("dcmqi")
        run("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", folder)
        files = sorted(folder.glob("*.nrrd"), key=lambda file: int(file.stem))
        return [array_on(sitk.ReadImage(file), reference) for file in files]

    def groups(path):
        result = tmp_path_factory.mktemp("dcmqi") / "report.json"
        run("tid1500reader", "--inputDICOM", path, "--outputMetadata", result)
        return json.loads(result.read_text(encoding="utf-8"))["Measurements"]

    return types.SimpleNamespace(masks=masks, groups=groups)
