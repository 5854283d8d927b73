"""What Reload and Test runs: a click on a generated chest. It leaves the scene as it found it."""

import unittest

import numpy as np
import slicer

from ctassist.nodule import phantom
from LungNoduleSegLib.logic import LungNoduleSegLogic


def run_self_test(test: unittest.TestCase) -> None:
    scan = phantom.chest()
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3] = np.column_stack([scan.grid.steps_mm[::-1].T, scan.grid.origin_mm])
    volume = slicer.util.addVolumeFromArray(scan.hu, ijk_to_ras, "Generated phantom")
    logic = LungNoduleSegLogic()
    try:
        nodule = logic.segmentNodule(volume, phantom.NODULE_CENTRE_MM)
        assert nodule.measurements
        test.assertEqual(nodule.measurements.side, "left")
        test.assertAlmostEqual(nodule.measurements.mean_diameter_mm, phantom.NODULE_DIAMETER_MM, delta=1.0)
    finally:
        for nodule in logic.nodules(volume):
            logic.removeNodule(nodule)
        for node in filter(None, (logic.segmentationNode(volume), volume)):
            slicer.mrmlScene.RemoveNode(node)
        logic.close()
