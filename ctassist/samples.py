"""The whole chest CT in the data folder (docs/training.md), for the demo and for evaluation."""

import tarfile
import tempfile
from pathlib import Path

from ctassist.scan.read import read_scan
from ctassist.scan.scan import Scan

CHEST_ARCHIVE = "series/chest-LIDC-IDRI-0001.tar.bz2"
CHEST_MASK = "series/chest-LIDC-IDRI-0001_nodule.nrrd"
CHEST_CLICK_MM = (-56.19, -86.35, -115.0)


def read_chest(data: Path) -> Scan:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / CHEST_ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
        return read_scan(folder)
