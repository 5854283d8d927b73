"""Training the optic networks, on a generated head that the shipped weights have contoured."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from ctassist import InputError, contour_optic
from ctassist.datasets.heads import load_heads
from ctassist.evaluation.optic import variations
from ctassist.evaluation.optic.report import evaluate_optic
from ctassist.inference import SHIPPED, load_weights
from ctassist.networks.dsrf import StackDSRF
from ctassist.networks.unet import UNet, UNetConfig
from ctassist.optic import phantom
from ctassist.optic.contouring.model import load_model
from ctassist.optic.contouring.shape_model import STATIONS, ShapeModel
from ctassist.optic.contouring.window import ORGANS
from ctassist.optic.structures import CHIASM, LEFT, LEFT_EYE
from ctassist.training.muon import Muon
from ctassist.training.optic import contour_samples
from ctassist.training.optic.disease_recipes import train_diseases
from ctassist.training.optic.losses import contour_loss
from ctassist.training.optic.masses import grow_mass
from ctassist.training.optic.recipes import CONTOURERS, train_optic
from ctassist.training.optic.self_training import completed
from ctassist.training.optic.shapes import fit_shape_model
from ctassist.training.options import TrainingOptions

HEADER = "id,coverage,labelled_by,chiasm_labelled,first_windowed_slice"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A data folder as a site's three structures make it."""
    folder, scan = tmp_path_factory.mktemp("site") / "optic", phantom.head()
    folder.mkdir()
    sitk.WriteImage(scan.to_sitk(), folder / "a_ct.nrrd")
    sitk.WriteImage(contour_optic(scan).to_sitk(), folder / "a_labels.nrrd")
    (folder / "index.csv").write_text(f"{HEADER}\na,complete,own,1,")
    return folder.parent


@pytest.fixture(scope="module")
def head(site):
    return load_heads(site)[0]


def test_windows_and_targets_are_warped_alike_and_unlabelled_organs_are_unknown(head, monkeypatch):
    monkeypatch.setattr(contour_samples, "vary_appearance", lambda image, *_: image)
    painted = replace(head.scan, hu=np.where(head.labels == CHIASM.label, 240, -160))
    sampler = contour_samples.ContourSampler([replace(head, scan=painted)])
    windows, targets, known = sampler.batch(np.random.default_rng(0), 6)
    assert np.abs((windows[:, 0] + 1) / 2 - targets[:, 1])[known[:, 1] > 0].max() < 0.01
    assert (targets[:, :2].sum((2, 3, 4)) > 50).all()
    assert known.any((0, 2, 3, 4)).tolist() == [True, True, False, False]


def test_the_teacher_adds_only_what_a_head_lacks(head):
    whole = completed(head, ORGANS, None)
    assert "eye" in whole.organs and whole.mask(LEFT_EYE).count > 1000
    assert np.array_equal(whole.labels[head.labels > 0], head.labels[head.labels > 0])


def test_few_contours_set_the_sizes_but_not_the_course(head):
    earlier = load_model().shape
    fitted = ShapeModel.from_settings(fit_shape_model([head.shape], earlier).to_settings())
    assert fitted.chiasm_mm3 == pytest.approx(head.shape.volume_mm3(CHIASM), abs=1)
    length_mm = np.linalg.norm(np.ptp(head.shape.points_mm(LEFT), axis=0))
    assert np.trapezoid(fitted.calibre_mm2, STATIONS) * length_mm == pytest.approx(head.shape.volume_mm3(LEFT), rel=0.2)
    assert np.array_equal(fitted.course_mm, earlier.course_mm)


@pytest.mark.parametrize(("kind", "config"), [(UNet, UNetConfig()), (StackDSRF, CONTOURERS["dsrf"]["optic-dsrf"])])
def test_a_few_steps_lower_the_loss(kind, config):
    torch.manual_seed(0)
    network = kind(config)
    windows = torch.nn.functional.interpolate(torch.randn(2, 1, 2, 4, 4), (4, 32, 32), mode="trilinear")
    target, optimiser, losses = (windows > 0.5).float().expand(-1, 4, -1, -1, -1), Muon(network, 0), []
    optimiser.param_groups[0]["lr"] = 0.05
    for _ in range(10):
        losses.append(contour_loss(network(windows), windows, target, torch.ones_like(target)))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.8 * losses[0]


def test_training_from_scratch_has_two_rounds_and_names_no_starting_weights(site, tmp_path):
    train_optic(TrainingOptions(site, tmp_path, steps=1, batch=2))
    first, second = (
        load_weights(f / "optic-contours.safetensors", "optic-contours") for f in (tmp_path / "first-round", tmp_path)
    )
    assert "start_from" not in second.settings
    assert second.tensors["fine.0.1.num_batches_tracked"] == 2 * first.tensors["fine.0.1.num_batches_tracked"] == 2


def test_fine_tuning_resumes_keeps_the_eyes_and_remembers_who_was_seen(site, head, tmp_path):
    options = {"start_from": SHIPPED, "steps": 10, "batch": 2}
    assert train_optic(TrainingOptions(site, tmp_path, minutes=0, **options)) is None
    start = load_weights(SHIPPED / "optic-orbits.safetensors", "optic-orbits").tensors
    paused = load_weights(tmp_path / "optic-orbits.checkpoint", "optic-orbits checkpoint").tensors
    assert [np.array_equal(start[key], paused[key]) for key in ("backbone.0.0.weight", "head.2.weight")] == [
        True,
        False,
    ]
    assert train_optic(TrainingOptions(site, tmp_path, **options)) == tmp_path

    before, after = (
        contour_optic(head.scan, organs="pathway,eyes,lenses", weights=weights) for weights in (None, tmp_path)
    )
    assert after[LEFT.name].confidence > before[LEFT.name].confidence
    assert after[LEFT_EYE.name].volume_mm3 == pytest.approx(before[LEFT_EYE.name].volume_mm3, rel=0.15)
    assert load_model(tmp_path).patients == load_model().patients | {"a"}
    with pytest.raises(InputError, match="trained on every patient"):
        evaluate_optic(site, [tmp_path], False, None)


@pytest.mark.parametrize("with_chiasm", [True, False])
def test_a_site_evaluates_on_its_own_heads_with_or_without_a_chiasm(head, tmp_path, monkeypatch, with_chiasm):
    monkeypatch.setattr(variations, "VARIATIONS", {"Noise": variations.VARIATIONS["Noise of 25 HU added"]})
    folder, labels = tmp_path / "optic", head.labels * (with_chiasm | (head.labels != CHIASM.label))
    folder.mkdir()
    sitk.WriteImage(head.scan.to_sitk(), folder / "a_ct.nrrd")
    sitk.WriteImage(head.scan.grid.to_sitk(labels.astype(np.uint8)), folder / "a_labels.nrrd")
    (folder / "index.csv").write_text(f"{HEADER}\na,complete,own,{with_chiasm:d},")
    report = evaluate_optic(tmp_path, [SHIPPED], True, tmp_path)
    left, right, chiasm = report.split("| a | ")[1].split(" |")[0].split(" / ")
    assert min(float(left), float(right)) > 0.8 and (chiasm != "-") == with_chiasm
    assert "| Noise |" in report and "| DSRF alone |" in report and "trunk" not in report


@pytest.mark.parametrize("seed", range(8))
def test_a_generated_mass_moves_the_chiasm_off_its_place_or_engulfs_it(seed):
    places_mm = (np.indices((24, 40, 40)).T * (2, 1.3, 1.3) - (16, 26, 26)).T.astype(np.float32)
    mass = grow_mass(places_mm, np.random.default_rng(seed))
    centre = np.unravel_index(np.linalg.norm(mass.sources_mm, axis=0).argmin(), mass.depth_mm.shape)
    is_engulfed = mass.sources_mm is places_mm
    assert np.linalg.norm(mass.sources_mm[:, *centre]) < 2.5
    assert mass.depth_mm[centre] > 0 if is_engulfed else -8 < mass.depth_mm[centre] < 1.5


def test_the_networks_for_diseases_train_alone_and_join_the_shipped_ones(site, tmp_path):
    assert train_diseases(TrainingOptions(site, tmp_path, steps=1)) == tmp_path
    own, shipped = (set(load_model(folder).name.split("; ")) for folder in (tmp_path, None))
    assert {name.split(".")[0] for name in own - shipped} == {"optic-sella", "optic-orbit-diseases"}
