"""Optic results of series that the DICOM module loads on a sheared grid, or under a transform."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

import ctassist
from ctassist.optic import read_contours
from host.acquisition import regularise
from support.dicom import ct_images, sheared, write_images
from support.optic import drawn_contours, small_head
from support.scene import load_dicom

MODULE = "OpticNerveSeg"


def centres_and_volumes(contours):
    masks, grid = [drawn.mask for drawn in contours.drawing.segments.values()], contours.scan.grid
    return np.array([[*grid.to_ras(mask.indices.mean(0)), mask.count * grid.voxel_mm3] for mask in masks])


@pytest.mark.parametrize("uneven", [False, True], ids=["tilted", "tilted and uneven"])
def test_the_results_open_again_on_the_series_own_slices(logic, tmp_path, uneven):
    from OpticNerveSegLib import folders, store

    head = small_head()
    images = ct_images(replace(head, grid=sheared(head.grid, np.zeros(3))))
    for k, image in enumerate(images):
        image.ImagePositionPatient[2] += 0.75 * max(k - 9, 0) * uneven
    series = write_images(tmp_path / "ct", images)
    run = store.add_run(regularise(load_dicom(series)), drawn_contours(head))
    assert store.unbent_slices(store.ct_of(run)).is_even != uneven
    expected = centres_and_volumes(store.read_run(run))
    folders.save_results(run, tmp_path / "results")

    slicer.mrmlScene.Clear()
    run = folders.open_results(tmp_path / "results", None)
    for contours in (store.read_run(run), read_contours(tmp_path / "results", ctassist.read_scan(series))):
        assert centres_and_volumes(contours) == pytest.approx(expected, abs=0.01)
    folders.save_results(run, None)
    assert (tmp_path / "results" / "rtstruct.dcm").is_file()
