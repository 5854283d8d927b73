import os
import tarfile
from pathlib import Path

import pytest

from ctassist import samples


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


def _unpack(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def chest_series(data, tmp_path_factory):
    return _unpack(data / samples.CHEST_ARCHIVE, tmp_path_factory.mktemp("chest"))


@pytest.fixture(scope="session")
def dicom_cases(data, tmp_path_factory):
    folder = _unpack(data / "series" / "dicom-cases.tar.bz2", tmp_path_factory.mktemp("cases"))
    return next(folder.rglob("gantry_tilt")).parent
