"""Generated MR and training on it. The real T1's labels stand in for the label maps, which the tests do not have."""

import numpy as np
import pytest
import SimpleITK as sitk

from ctassist import InputError
from ctassist.cli import main
from ctassist.datasets.label_maps import label_map_files, load_label_map
from ctassist.evaluation.mr.scans import random_pose
from ctassist.inference import SHIPPED, load_weights
from ctassist.optic.mr.model import JOBS, load_model
from ctassist.optic.mr.windows import HEAD_CELLS, SELLA, SHIFT_UNIT_MM, moved, points_of, similarity
from ctassist.training.mr.anatomy import prepared
from ctassist.training.mr.mass import SellarMass
from ctassist.training.mr.samples import halved, locator_batch, outline_batch


@pytest.fixture(scope="module")
def maps(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    labels = sitk.ReadImage(data / "mr" / "mne_labels.nrrd")
    sitk.WriteImage(labels[50:-50, 40:-40, 30:-30], folder / "training_seg_01.nii.gz")
    return folder


@pytest.fixture(scope="module")
def head(maps):
    return prepared(load_label_map(*label_map_files(maps, "train")))


@pytest.mark.parametrize("seed", range(5))
def test_a_pose_is_recovered_from_points(seed):
    rng = np.random.default_rng(seed)
    pose, points_mm = random_pose(rng, 60, rng.uniform(0.6, 1.3)), rng.normal(0, 40, (30, 3))
    assert similarity(points_mm, moved(points_mm, pose), rng.random(30)) == pytest.approx(pose)


@pytest.mark.parametrize("lift_mm", [5, 10, 15])
def test_a_mass_lifts_the_chiasm_by_as_much_as_asked_and_lies_beneath_it(head, lift_mm):
    points_mm, middle_mm = points_of(SELLA.grid).reshape(-1, 3), head.chiasm_mm.mean(0)
    for seed in range(4):
        source_mm, outside_mm = SellarMass.under(head.chiasm_mm, lift_mm, np.random.default_rng(seed)).undone(points_mm)
        voxel = np.linalg.norm(source_mm - middle_mm, axis=1).argmin()
        assert np.linalg.norm(points_mm[voxel] - middle_mm) == pytest.approx(lift_mm, rel=0.3)
        assert points_mm[voxel, 2] > middle_mm[2]
        assert outside_mm[voxel] > -0.5


def test_each_window_holds_only_its_own_organs_and_no_chiasm_within_a_mass(head):
    windows, targets, counts = outline_batch([head], 0, 12, np.random.default_rng(0))
    assert np.isfinite(windows).all()
    assert not targets[~counts].any()
    assert targets.any((0, 2, 3, 4)).all()
    assert (targets[:, 0] + targets[:, 1]).max() < 1.001


def test_the_locators_shifts_lead_the_brain_to_the_atlas(head):
    targets = locator_batch([halved(head)], 4, np.random.default_rng(0))[1]
    atlas_mm = points_of(HEAD_CELLS) + SHIFT_UNIT_MM * np.moveaxis(targets[:, :3], 1, -1)
    assert (np.abs(atlas_mm[targets[:, 3] > 0.5]).max(0) < (80, 105, 100)).all()


def test_training_writes_weights_that_run_with_the_shipped_graphs(maps, tmp_path):
    assert main(["train", "mr", "--label-maps", str(maps), "--steps", "1", "-o", str(tmp_path)]) == 0
    for job in JOBS:
        own, shipped = (load_weights(folder / f"{job}.safetensors", job) for folder in (tmp_path, SHIPPED))
        assert (own.settings["network"], own.graphs) == (shipped.settings["network"], {})
    assert load_model(tmp_path / "mr-pose.safetensors").name == load_model(tmp_path).name
    assert load_model(tmp_path).name != load_model().name == load_model(maps).name


def test_a_folder_without_label_maps_is_refused(tmp_path):
    with pytest.raises(InputError, match="training_seg"):
        label_map_files(tmp_path, "train")
