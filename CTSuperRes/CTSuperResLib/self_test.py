"""What Reload and Test runs: upscaling a generated ball. It leaves the scene as it found it."""

import unittest

import slicer

from ctassist.scan.phantom import Phantom, ball, centred_grid
from CTAssistLib.volumes import add_volume
from CTSuperResLib.logic import CTSuperResLogic


def run_self_test(test: unittest.TestCase) -> None:
    scan = Phantom(centred_grid((0, 0, 0), (10, 35, 35))).scan((ball((0, 0, 0), 12), 30))
    nodes, logic = [add_volume(scan.hu, scan.grid, "Generated phantom")], CTSuperResLogic()
    try:
        nodes.append(logic.upscale(nodes[0], sliceMm=0.625, pixelMm=0.35))
        hu = slicer.util.arrayFromVolume(nodes[1])
        test.assertEqual(hu.shape, (16, 100, 100))
        test.assertAlmostEqual(hu.mean(), scan.hu.mean(), delta=1)
    finally:
        for node in nodes:
            slicer.mrmlScene.RemoveNode(node)
        logic.close()
