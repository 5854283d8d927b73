import json
import os
import shutil
import subprocess
import sys
import tarfile
import types
from pathlib import Path

import pytest
import SimpleITK as sitk

from ctassist.datasets import samples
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


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CTASSIST_DATA", ""))
    if not (folder / "nodules" / "index.csv").is_file():
        pytest.skip("needs real CT: set CTASSIST_DATA to the data folder (docs/training.md)")
    return folder.resolve()


@pytest.fixture
def whole_lungs(monkeypatch):
    """Lets a small cube of lung pass for a whole chest. In screening it would be category 0."""
    monkeypatch.setattr("ctassist.nodule.review.worksheet.Worksheet.coverage", lambda sheet: "whole")


def _unpack(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def chest_series(data, tmp_path_factory):
    return _unpack(data / samples.CHEST_ARCHIVE, tmp_path_factory.mktemp("chest"))


@pytest.fixture(scope="session")
def four_rounds(chest_series, tmp_path_factory):
    from support.four_rounds import write_rounds

    return write_rounds(chest_series, tmp_path_factory.mktemp("rounds"))


@pytest.fixture(scope="session")
def dicom_cases(data, tmp_path_factory):
    folder = _unpack(data / "series" / "dicom-cases.tar.bz2", tmp_path_factory.mktemp("cases"))
    return next(folder.rglob("gantry_tilt")).parent


@pytest.fixture(scope="session")
def head_series(data, tmp_path_factory):
    return next(_unpack(data / samples.HEAD_ARCHIVE, tmp_path_factory.mktemp("head")).iterdir())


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
