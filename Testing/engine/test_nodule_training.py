import csv
import json
import re

import numpy as np
import pytest
import torch
from scipy import ndimage

import ctassist
from ctassist.cli import main
from ctassist.datasets.chests import Chest
from ctassist.datasets.crops import load_crops
from ctassist.evaluation.nodule.rescans import second_scan
from ctassist.evaluation.nodule.robustness import with_twin
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.metrics import dice
from ctassist.networks.dfnet import DFNetConfig
from ctassist.nodule.measurement.appearance import features
from ctassist.nodule.segmentation.inputs import CHANNELS, ZOOM
from ctassist.scan import Mask
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid
from ctassist.training import loop
from ctassist.training.nodule import recipes, types
from ctassist.training.nodule.lesions import Block, LesionKind, add_lesion, choose_place
from ctassist.training.nodule.samples import ClickSampler
from ctassist.training.options import TrainingOptions
from support.scans import CENTRE, lung, solid, write_crops


@pytest.fixture(scope="module")
def crops_folder(tmp_path_factory):
    return write_crops(tmp_path_factory.mktemp("nodules"))


def train(data, output, *options):
    return main(["train", "nodule", "--data", str(data), "-o", str(output), *options])


def test_a_paused_run_ends_as_an_unbroken_one_and_its_weights_can_be_used(crops_folder, tmp_path, capsys):
    assert train(crops_folder, tmp_path / "whole", "--steps=4") == 0
    assert train(crops_folder, tmp_path / "paused", "--steps=4", "--minutes=0") == 0
    assert "Paused" in capsys.readouterr().out
    assert not (tmp_path / "paused" / "nodule.safetensors").exists()
    assert train(crops_folder, tmp_path / "paused", "--steps=4") == 0
    whole, paused = (load_weights(tmp_path / run / "nodule.safetensors", "nodule") for run in ("whole", "paused"))
    torch.testing.assert_close(paused.tensors, whole.tensors)

    assert train(crops_folder, tmp_path / "paused", "--steps=4", "--without=spdd") == 1
    assert "other settings" in capsys.readouterr().err


def test_results_name_the_weights_that_made_them(tmp_path):
    (tmp_path / "mine.safetensors").write_bytes((SHIPPED / "nodule.safetensors").read_bytes())
    nodule = ctassist.segment_nodule(lung().scan(solid(8)), CENTRE, weights=tmp_path / "mine.safetensors")
    assert nodule.weights.startswith("mine.safetensors ")


def test_the_paper_recipe_learns_and_is_scored_per_slice(crops_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(recipes.NETWORKS, "paper", DFNetConfig(widths=(8, 8, 8, 8, 8)))
    monkeypatch.setattr(loop, "_own_graphs", lambda plan: {})
    monkeypatch.setattr(recipes, "PAPER_RATE", 0.02)
    assert train(crops_folder, tmp_path, "--preset=paper") == 0
    path = tmp_path / "nodule.safetensors"
    assert load_weights(path, "nodule").settings["steps"] == 60
    assert main(["evaluate", "nodule", "--data", str(crops_folder), "--split=val", "--weights", str(path)]) == 0
    overlap = float(capsys.readouterr().out.splitlines()[-1].split("|")[2])
    assert overlap > 0.5
    with pytest.raises(ctassist.InputError, match="takes no click"):
        ctassist.segment_nodule(lung().scan(solid(8)), CENTRE, weights=path)


def test_evaluation_writes_each_case(crops_folder, tmp_path):
    assert main(["evaluate", "nodule", "--data", str(crops_folder), "--split=val", "-o", str(tmp_path)]) == 0
    rows = list(csv.DictReader((tmp_path / "cases.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == ["n3", "n4"]
    assert all(float(row["dice"]) > 0.8 for row in rows)
    report = (tmp_path / "report.md").read_text()
    assert "2 nodules of 2 patients" in report
    noisy = next(line for line in report.splitlines() if "120 HU, streaked" in line).split("|")
    assert float(noisy[2]) > 0.8


def test_a_second_scan_keeps_the_volume_and_a_twin_its_gap(crops_folder):
    crop = load_crops(crops_folder, "train")[2]
    again = second_scan(crop, 0)
    assert not np.array_equal(again.mask, crop.mask)
    assert (again.hu > -410).sum() == pytest.approx((crop.hu > -410).sum(), rel=0.05)
    assert dice(again.hu > -410, again.mask) > 0.9
    pair = with_twin(crop, 2.0)
    assert pair.distance_mm(pair.mask)[pair.others].min() - crop.spacing_mm[1] == pytest.approx(2, abs=0.4)
    assert np.array_equal(pair.hu[pair.others], crop.hu[crop.mask])


def test_a_missing_folder_or_split_is_named(crops_folder, tmp_path, capsys):
    assert train(tmp_path, tmp_path) == 1
    assert main(["evaluate", "nodule", "--data", str(crops_folder), "--split=test"]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "split 'train'" in first
    assert "split 'test'" in second


def test_training_targets_lie_on_the_lesion(crops_folder):
    sampler, rng = ClickSampler(load_crops(crops_folder, "train"), []), np.random.default_rng(0)
    medians = []
    for _ in range(10):
        channels, target, on_nodule, _ = sampler.batch(rng)
        medians += [np.median(each[3][mask]) for each, mask in zip(channels, target > 0.5, strict=True) if mask.any()]
        assert not target[on_nodule == 0].any()
        views = target[on_nodule == 1]
        assert np.array_equal(views[::2], views[1::2, ::-1, ::-1])
    assert np.median(medians) > 0
    # Lung is at -0.77. End slices are half filled, and a few lesions are given a cavity.
    assert np.quantile(medians, 0.1) > -0.4


def test_the_shipped_weights_come_from_the_shipped_recipe():
    settings = load_weights(SHIPPED / "nodule.safetensors", "nodule").settings
    card = (SHIPPED / "README.md").read_text(encoding="utf-8")
    last_command = re.findall(r"\| `(nodule --[^`]+)` \|", card)[-1]
    assert f"--steps {settings['steps']} " in last_command
    assert "--start-from" in last_command and "start_from" in settings
    assert tuple(settings["network"]["widths"]) == recipes.NETWORKS["shipped"].widths


def test_the_shipped_recipe_learns_from_scratch(crops_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(recipes.NETWORKS, "shipped", DFNetConfig(CHANNELS, 2, (8, 8), spdd=False, dpfm=False))
    monkeypatch.setattr(loop, "_own_graphs", lambda plan: {})
    monkeypatch.setattr(recipes, "cosine", lambda peak, steps, warm_up: loop.cosine(0.02, steps, 5))
    weights = recipes.train_nodule(TrainingOptions(crops_folder, tmp_path, steps=100, batch=10))
    crop = load_crops(crops_folder, "val")[0]
    nodule = ctassist.segment_nodule(
        crop.scan, crop.scan.grid.to_ras(crop.inner_voxels[0]), force=True, weights=weights
    )
    assert dice(nodule.mask.to_array(crop.hu.shape), crop.mask) > 0.7


@pytest.fixture(scope="module")
def chest():
    scan = Phantom(centred_grid((0, 0, 0), (130, 150, 170), (2.5, 1.5, 1.5))).scan(
        (ball((0, 0, 0), 1000), 30), (ellipsoid((0, 0, 0), (60, 55, 55)), -850)
    )
    return Chest("phantom", scan.hu, scan.grid.spacing_mm, np.empty((0, 3)))


@pytest.mark.parametrize("kind", LesionKind)
@pytest.mark.parametrize("seed", range(4))
def test_a_generated_lesion_is_where_its_label_says(chest, kind, seed):
    rng = np.random.default_rng(seed)
    block = Block.around(chest, choose_place(chest, 30, rng), np.ones(3), (33, 55, 55))
    hu, mask = add_lesion(block, kind, 30, [], rng)
    added, was_lung = hu - block.hu, block.hu < -700
    assert 0.2 < mask.sum() * block.spacing_mm.prod() / (np.pi / 6 * 30**3) < 1.8
    # The median, since some masses are hollow.
    assert np.median(added[mask & was_lung]) > (400 if kind is LesionKind.MASS else 60)
    far = ndimage.distance_transform_edt(~mask, block.spacing_mm) > 12
    assert np.abs(added[far]).mean() < 5
    assert block.lung_depth_mm[mask].min() > -12


def test_generated_lesions_reach_the_batches_at_several_scales(crops_folder, chest):
    sampler, rng = ClickSampler(load_crops(crops_folder, "train"), [chest], lesions=8), np.random.default_rng(0)
    zooms = set()
    for _ in range(6):
        channels, target, on_lesion, _ = sampler.batch(rng)
        assert np.isfinite(channels).all()
        zooms |= set(channels[target.any((1, 2)) & (on_lesion == 1), ZOOM, 0, 0].round(1).tolist())
    assert len(zooms) > 3


def test_the_type_regression_fits_the_ratings(data, tmp_path, monkeypatch):
    crops = load_crops(data, "val")
    monkeypatch.setattr(types, "load_crops", lambda *_: crops)
    coefficients = json.loads(types.train_types(TrainingOptions(data, tmp_path)).read_text())["coefficients"]
    predicted = [np.append(features(crop.scan, Mask.of(crop.mask)), 1) @ coefficients for crop in crops]
    assert np.corrcoef(predicted, [crop.texture for crop in crops])[0, 1] > 0.6
