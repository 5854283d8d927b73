"""The suggested lobes, with the shipped weights. docs/reference/accuracy-nodules.md has the figures."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import ctassist
from ctassist.cli import main
from ctassist.datasets import samples
from ctassist.datasets.lobes import grid_of, load_lobe_maps
from ctassist.inference import load_weights
from ctassist.nodule import phantom
from ctassist.nodule.lungs import Coverage, Lobe, Lungs, coarse_scan, find_lobes, find_lungs
from ctassist.nodule.lungs.lobes import CHANNELS, offered
from ctassist.scan import Grid, Scan
from ctassist.training.lungs.shapes import as_found
from support.scans import CENTRE, lung


@pytest.fixture(scope="module")
def chest(chest_series):
    return coarse_scan(ctassist.read_scan(chest_series))


def lobes_in(scan, box=np.s_[:, :, :]):
    box = tuple(slice(*part.indices(length)[:2]) for part, length in zip(box, scan.hu.shape, strict=True))
    return find_lobes(find_lungs(Scan(scan.hu[box], scan.grid.crop(box))))


def test_the_sample_nodule_is_in_the_left_lower_lobe(chest):
    lobes = pickle.loads(pickle.dumps(lobes_in(chest)))
    assert lobes.at(samples.CHEST_CLICK_MM) == (Lobe.LLL,)
    assert lobes.at(samples.CHEST_CLICK_MM + np.random.default_rng(0).uniform(-8, 8, (2000, 3)))[0] == Lobe.LLL
    assert lobes_in(chest, np.s_[70:, :, :]).at(samples.CHEST_CLICK_MM)[0] == Lobe.LLL


def test_two_lobes_are_offered_on_the_way_across_a_fissure(chest):
    lobes = lobes_in(chest)
    forwards = [lobes.at(np.add(samples.CHEST_CLICK_MM, (-15, mm, 0))) for mm in range(0, 110, 2)]
    assert list(dict.fromkeys(forwards)) == [("LLL",), ("LLL", "LUL"), ("LUL", "LLL"), ("LUL",)]


def with_vessels(mask, clear, rng):
    """Lungs with specks for vessels, but for the part that is `clear`."""
    specks = (rng.random(mask.shape) < 0.15) & ~clear
    hu = rng.normal(-850, 10, mask.shape) + specks * rng.exponential(120, mask.shape)
    return Lungs(grid_of(mask), mask, Coverage.WHOLE, hu=hu)


@pytest.mark.parametrize(("index", "forwards", "fissure_hu"), [(0, 13, 0), (1, -9, 60)])
def test_displaced_fissures_are_followed_and_the_usual_lobe_is_offered_second(data, index, forwards, fissure_hu):
    usual, rng = load_lobe_maps(data, "val")[index], np.random.default_rng(index)
    mask = as_found(usual)
    filled = usual[tuple(ndimage.distance_transform_edt(usual == 0, return_distances=False, return_indices=True))]
    moved = ndimage.shift(filled, (0, -forwards, 0), order=0, mode="nearest")
    moved = np.where((moved > 2) == (filled > 2), moved, filled)
    lungs = with_vessels(mask, ndimage.morphological_gradient(moved, 3) > 0, rng)
    lungs.hu[moved != np.roll(moved, 1, axis=1)] += fissure_hu
    lobes, by_shape = find_lobes(lungs), find_lobes(replace(lungs, hu=None))
    voxels = rng.choice(np.argwhere(mask & (moved != filled)), 100)
    truths, points_mm = [CHANNELS[label - 1] for label in moved[tuple(voxels.T)]], lungs.grid.to_ras(voxels)
    answers = [(truth, lobes.at(point), by_shape.at(point)) for truth, point in zip(truths, points_mm, strict=True)]
    assert np.mean([shape[:1] == (truth,) for truth, _, shape in answers]) < 0.4
    assert np.mean([both[:1] == (truth,) for truth, both, _ in answers]) > 0.8
    assert all(shape[0] in both for _, both, shape in answers if both and len(shape) == 1)


def test_no_fissure_is_seen_where_vessels_are_everywhere_or_nowhere(data):
    mask = as_found(load_lobe_maps(data, "val")[2])
    for clear in (~mask, mask):
        assert not find_lobes(with_vessels(mask, clear, np.random.default_rng(0))).fissures


def test_a_real_chest_shows_its_fissures(chest):
    assert len(find_lobes(find_lungs(chest)).fissures) == 3


def test_a_childs_lobes_are_an_adults(chest):
    adult = find_lungs(chest)
    child = Lungs(Grid(adult.grid.shape, adult.grid.origin_mm / 2, adult.grid.steps_mm / 2), adult.mask, adult.coverage)
    assert find_lobes(child).at(np.divide(samples.CHEST_CLICK_MM, 2)) == (Lobe.LLL,)


def test_no_lobe_is_suggested_where_the_shape_does_not_tell(chest):
    assert lobes_in(chest).at((0, 0, -320)) == ()
    for box in (np.s_[84:96, :, :], np.s_[:, :, 64:], np.s_[:, 40:, 30:100]):
        assert lobes_in(chest, box).at(samples.CHEST_CLICK_MM) == ()
    assert lobes_in(lung().scan()).at(CENTRE) == ()
    assert lobes_in(phantom.chest()).at(phantom.NODULE_CENTRE_MM) == ()


@pytest.mark.parametrize("kept", [(1, 2), (3, 4, 5)])
def test_one_lung_is_not_divided_into_two(data, kept):
    for labels in load_lobe_maps(data, "val"):
        assert find_lobes(Lungs(grid_of(labels), np.isin(labels, kept), Coverage.WHOLE)).logits is None


def test_lobes_of_both_sides_are_never_offered_together():
    assert offered(np.array([0.6, 0, 0.4, 0, 0])) == ()
    assert offered(np.array([0, 0, 0.4, 0.3, 0.3])) == ()
    assert offered(np.array([0, 0, 0.3, 0.65, 0.05])) == (Lobe.RML, Lobe.RUL)


def test_gaps_along_the_fissures_are_closed():
    labels = np.zeros((20, 20, 30), np.uint8)
    labels[2:9, 2:18, 2:12], labels[10:18, 2:18, 2:12], labels[2:18, 2:18, 18:28] = 5, 3, 1
    assert as_found(labels)[9, 5:15, 4:10].all()


def test_the_commands_train_and_report(data, tmp_path, capsys):
    (tmp_path / "lobes").mkdir()
    for split in ("train", "val"):
        np.savez(tmp_path / "lobes" / f"{split}.npz", *load_lobe_maps(data, "val")[:3])
    assert main(["train", "lobes", "--data", str(tmp_path), "-o", str(tmp_path), "--steps=2"]) == 0
    assert load_weights(tmp_path / "lobes.safetensors", "lobes").settings["maps"] == 3
    capsys.readouterr()
    assert main(["evaluate", "lobes", "--data", str(tmp_path), "--split=val"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| Whole"))
    assert float(row.split("|")[3].strip(" %")) > 90
