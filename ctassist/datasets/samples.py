"""The whole series in the data folder (docs/researcher/training.md), for the demo and for evaluation."""

import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from ctassist.io.read import read_scan
from ctassist.scan.scan import Scan

CHEST_ARCHIVE = "series/chest-LIDC-IDRI-0001.tar.bz2"
HEAD_ARCHIVE = "series/head-0522c0002.tar.bz2"
CHEST_MASK = "series/chest-LIDC-IDRI-0001_nodule.nrrd"
CHEST_CLICK_MM = (-56.19, -86.35, -115.0)


def read_series(path: Path) -> Scan:
    """The DICOM series in a tar archive. Its files are gone afterwards."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
        return replace(read_scan(folder), dicom=None)
