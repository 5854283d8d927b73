import csv
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import torch

import ctassist
from ctassist.cli import main
from ctassist.datasets.chests import Chest, load_chests
from ctassist.datasets.crops import load_crops
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.nodule.detection import search_chest
from ctassist.nodule.detection.levels import PATCH_SHAPE, VOXELS_MM, cut
from ctassist.nodule.detection.model import load_finder
from ctassist.nodule.detection.slab import REACHES_MM
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid, tube
from ctassist.training.finder import recipes
from ctassist.training.finder.examples import Example, Image
from ctassist.training.finder.mining import places_elsewhere, random_places
from ctassist.training.finder.patches import cut_patch
from ctassist.training.finder.samples import FinderSampler
from ctassist.training.options import TrainingOptions
from ctassist.worker.job import run_job
from support.scans import CENTRE, lung, offset, solid, write_crops

NODULE_MM, SPECK_MM = (20.0, 10.0, -15.0), (-25.0, -15.0, 20.0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Generated crops, and one chest for training and testing, in the documented layout."""
    folder = tmp_path_factory.mktemp("data")
    write_crops(folder / "nodules")
    chest, nodule = Phantom(centred_grid((0, 0, 0), (110, 120, 130), (2.5, 1.5, 1.5))), ball(NODULE_MM, 10)
    layers = [(ball((0, 0, 0), 1000), 30), (ellipsoid((0, 0, 0), (55, 50, 48)), -850)]
    layers += [(tube((0, -20, 0), (1, 0, 1), 4), 30), (nodule, 30), (ball(SPECK_MM, 3), 30)]
    (folder / "chests").mkdir()
    sitk.WriteImage(chest.scan(*layers).to_sitk(), folder / "chests" / "c.nrrd")
    sitk.WriteImage(chest.grid.to_sitk(chest.mask(nodule).astype(np.uint8)), folder / "chests" / "c_nodules.nrrd")
    for name, rows in {
        "index": [("id", "patient", "split"), ("c", "c", "train"), ("c", "c", "val")],
        "c_nodules": [("r", "a", "s", "diameter_mm", "readers"), (*NODULE_MM, 10, 4)],
        "c_other_marks": [("r", "a", "s"), SPECK_MM],
    }.items():
        with (folder / "chests" / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(scope="module")
def sampler(folder):
    sampler = FinderSampler(load_crops(folder, "train"), load_chests(folder / "chests", "train"), 3, seed=0)
    sampler.use_empty_places(random_places(sampler.images, np.random.default_rng(0)))
    return sampler


@pytest.mark.parametrize("level", range(len(VOXELS_MM)))
def test_a_training_patch_is_what_the_search_cuts(sampler, level):
    image: Image = sampler.images[-1]
    voxels = image.levels()[level]
    start = np.array(voxels.hu.shape) // 2 - np.array(PATCH_SHAPE) // 2
    middle_mm = image.scan.grid.to_index(voxels.grid.to_ras(start + (np.array(PATCH_SHAPE) - 1) / 2)) * image.spacing_mm
    limits_mm, steps_mm = np.array([np.zeros(3), image.extent_mm]), np.eye(3) * VOXELS_MM[level]
    patch = cut_patch(Example(image, level, middle_mm), middle_mm, steps_mm, PATCH_SHAPE, limits_mm)
    assert np.abs(patch - cut(voxels.hu, start, PATCH_SHAPE)).mean() < 12


def test_nothing_marked_is_learnt_as_empty(folder, sampler):
    chest, grid = sampler.images[-1], ctassist.read_scan(folder / "chests" / "c.nrrd").grid
    places = [each for each in random_places([chest], np.random.default_rng(0)) if each.level == 0]
    points_mm = grid.to_ras(np.array([place.centre_mm for place in places]) / chest.spacing_mm)
    assert np.linalg.norm(points_mm - NODULE_MM, axis=1).min() > 6
    assert np.linalg.norm(points_mm - SPECK_MM, axis=1).min() > 4


def test_a_batchs_offsets_point_at_its_nodules(sampler):
    patches, levels, targets = sampler.classifier_batch(100, np.random.default_rng(0))
    chosen = (levels == 0) & (targets[:, 0] > 0)
    centres = np.rint((np.array(PATCH_SHAPE) - 1) / 2 + targets[chosen, 1:4]).astype(int)
    assert np.median([patch[0][tuple(centre)] for patch, centre in zip(patches[chosen], centres, strict=True)]) > -60


def test_the_recipe_learns_from_scratch(folder, tmp_path, monkeypatch):
    rounds = (recipes.TrainingRound("proposer", 100, 0.01), recipes.TrainingRound("classifier", 70, 0.005))
    monkeypatch.setattr(recipes, "ROUNDS", rounds)
    monkeypatch.setattr(recipes, "LESIONS_PER_LEVEL", 3)
    weights = recipes.train_finder(TrainingOptions(folder, tmp_path, batch=10))
    scan = lung().scan(solid(8, 5, -6, 3), (tube(offset(-12, 10, 0), (0.2, 0, 1), 4), 30))
    best = run_job(search_chest(scan, weights, threshold=0.1)).candidates[0]
    np.testing.assert_allclose(best.centre_mm - CENTRE, (5, -6, 3), atol=3)


def test_a_paused_run_ends_as_an_unbroken_one(folder, tmp_path, capsys):
    def train(name, *options):
        command = ["train", "nodule-finder", "--data", str(folder), "-o", str(tmp_path / name)]
        return main([*command, "--steps=2", "--batch=4", "--start-from", str(SHIPPED), *options])

    assert train("whole") == 0
    assert "| Nodules found | 1.000 |" in capsys.readouterr().out
    assert train("paused", "--minutes=0") == 0
    assert "Paused" in capsys.readouterr().out
    assert train("paused") == 0
    whole, paused = (
        load_weights(tmp_path / run / "nodule-finder.safetensors", "nodule-finder") for run in ("whole", "paused")
    )
    torch.testing.assert_close(paused.tensors, whole.tensors)
    assert train("whole") == 1


def test_an_unmarked_scan_gives_mistakes_only_away_from_the_lungs():
    phantom = Phantom(centred_grid((0, 0, 0), (100, 110, 260), (4, 3, 3)))
    layers = [(ball((0, 0, 0), 1000), 30), (ellipsoid((75, 0, 0), (45, 45, 45)), -850), (ball((75, 0, 0), 18), 30)]
    hu = phantom.scan(*layers, (ball((-80, 0, 0), 60), -1000), (ball((-80, 0, 0), 18), 30)).hu
    image = Image.of_chest(Chest("", hu, phantom.grid.spacing_mm, np.empty((0, 3), int)))
    places = places_elsewhere([image], load_finder(), classified=True)
    assert all(image.lungs.distance_at(one.centre_mm[None] @ PATIENT_AXES) > REACHES_MM[one.level] for one in places)
    worst = max(places, key=lambda place: place.weight)
    np.testing.assert_allclose(phantom.grid.to_ras(worst.centre_mm / image.spacing_mm), (-80, 0, 0), atol=5)


def test_no_fold_learns_from_a_patient_that_it_is_scored_on(folder, tmp_path, monkeypatch, capsys):
    chests, seen = tmp_path / "chests", []
    chests.mkdir()
    for path in (folder / "chests").glob("c*"):
        for name in "ab":
            shutil.copy(path, chests / f"{name}{path.name[1:]}")
    (chests / "index.csv").write_text("id,patient,split\na,p0,train\nb,p1,train\n")

    def spy(crops, whole, *others):
        seen.append([crop.patient for crop in crops] + [chest.id for chest in whole])
        return FinderSampler(crops, whole, *others)

    monkeypatch.setattr(recipes, "FinderSampler", spy)
    monkeypatch.setattr(recipes, "BASE_ROUNDS", recipes.BASE_ROUNDS[:1])
    monkeypatch.setattr(recipes, "FOLD_ROUNDS", recipes.FOLD_ROUNDS[:1])
    shared = ["nodule-finder", "--data", str(folder), "--chests", str(chests)]
    train = ["train", *shared, "-o", str(tmp_path), "--steps=1", "--batch=4"]
    assert main([*train, "--fold=0", "--start-from", str(SHIPPED)]) == 1
    assert main([*train, "--fold=0"]) == main([*train, "--fold=1"]) == 0
    assert seen == [["p2"], ["p1", "p2", "b"], ["p0", "p2", "a"]]

    evaluate = ["evaluate", *shared, "--split=val", "--folds", str(tmp_path)]
    assert main(evaluate) == 0
    report = capsys.readouterr().out
    assert "| a | 0 |" in report
    assert "| b | 1 |" in report
    shutil.copy(SHIPPED / recipes.FILE, tmp_path / "fold-1")
    assert main(evaluate) == 1


def test_the_report_counts_found_and_false_candidates(folder, tmp_path, capsys):
    assert main(["evaluate", "nodule-finder", "--data", str(folder), "--split=val", "-o", str(tmp_path)]) == 0
    report = capsys.readouterr().out
    assert "| All | 100.0% (2 of 2) | 100.0% (2 of 2) |" in report
    assert "| c | 1 of 1 | 10 mm: " in report
    assert (tmp_path / "mistakes.png").is_file()
