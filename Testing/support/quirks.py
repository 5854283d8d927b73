"""A small series, and ways to spoil it and to read it back."""

import numpy as np
import pytest

from ctassist import InputError, read_scan
from ctassist.scan import Grid, Scan
from ctassist.scan.grid import PATIENT_AXES
from support.dicom import ct_images

GRID = Grid((18, 7, 9), np.array([30.5, 20.5, -100.25]), PATIENT_AXES * [[2.5], [0.75], [0.75]])


SCAN = Scan(np.random.default_rng(0).integers(-1000, 100, GRID.shape, np.int16), GRID)


RESCANNED = Scan(SCAN.hu + 3, GRID)


def images(slices=range(18), scan=SCAN, first_number=1, **attributes):
    found = ct_images(scan, slices, **{"SeriesInstanceUID": "1.2.3", "AcquisitionNumber": 1} | attributes)
    for number, image in enumerate(found, start=first_number):
        image.InstanceNumber = number
    return found


def assert_is_the_scan(source, tolerance_hu=0):
    scan = read_scan(source)
    assert (scan.hu.shape, scan.resampled) == (GRID.shape, False)
    assert np.abs(scan.hu - SCAN.hu).max() <= tolerance_hu
    assert scan.grid.origin_mm == pytest.approx(GRID.origin_mm)
    assert scan.grid.steps_mm == pytest.approx(GRID.steps_mm, abs=3e-3)


def refusal_of(source):
    with pytest.raises(InputError) as refusal:
        read_scan(source)
    return refusal.value


def replace_bytes(folder, *pairs):
    for file in folder.iterdir():
        content = file.read_bytes()
        for old, new in pairs:
            content = content.replace(old, new)
        file.write_bytes(content)
    return folder
