"""The real search, through Slicer's worker."""

import numpy as np

import ctassist
from support.scene import load_dicom


def test_slicer_finds_what_python_does_and_an_accepted_candidate_is_outlined(logic, chest_series):
    series = ctassist.read_scan(chest_series).dicom.files[0].parent
    volume = load_dicom(series)
    found, expected = (
        [[*each.centre_mm, each.score] for each in side]
        for side in (logic.findNodules(volume), ctassist.find_nodules(series))
    )
    np.testing.assert_allclose(found, expected, atol=0.02)
    logic.acceptCandidate(volume, 1)
    (nodule,) = logic.nodules(volume)
    assert 5500 < nodule.measurements.volume_mm3 < 7500
