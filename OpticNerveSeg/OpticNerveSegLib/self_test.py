"""What Reload and Test runs: contouring a generated head. It leaves the scene as it found it."""

import unittest

import slicer

from ctassist.optic import phantom
from CTAssistLib.volumes import add_volume
from OpticNerveSegLib import store
from OpticNerveSegLib.logic import OpticNerveSegLogic


def run_self_test(test: unittest.TestCase) -> None:
    scan = phantom.head()
    volume, logic = add_volume(scan.hu, scan.grid, "Generated phantom"), OpticNerveSegLogic()
    try:
        contours = logic.structureSet(logic.contourOptic(volume))
        for side, name in ((-1, "OpticNrv_L"), (1, "OpticNrv_R")):
            test.assertGreater(contours[name].volume_mm3, 100)
            outside_mm = phantom.nerve(side)(scan.grid.to_ras(contours[name].mask.indices))
            test.assertGreater((outside_mm < 1.5).mean(), 0.6)
    finally:
        for run in logic.segmentationNodes(volume):
            for node in store.nodes_of(run):
                slicer.mrmlScene.RemoveNode(node)
        slicer.mrmlScene.RemoveNode(volume)
        logic.close()
