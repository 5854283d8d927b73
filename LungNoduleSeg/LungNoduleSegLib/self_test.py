"""What Reload and Test runs: a click on a generated chest. It leaves the scene as it found it."""

import unittest

import slicer

from ctassist.nodule import phantom
from CTAssistLib.volumes import add_volume
from LungNoduleSegLib.logic import LungNoduleSegLogic


def run_self_test(test: unittest.TestCase) -> None:
    scan = phantom.chest()
    volume = add_volume(scan.hu, scan.grid, "Generated phantom")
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
