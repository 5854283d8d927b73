from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from ctassist import InputError, segment_nodule
from ctassist.datasets.crops import load_crops
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.trials import click_at, corrected_dice
from ctassist.inference.weights import SHIPPED, load_weights, save_weights
from ctassist.nodule.segmentation.outline import outline_nodule, outline_within
from ctassist.nodule.segmentation.region import REACHES_MM, Region
from support.scans import CENTRE, ORIENTATIONS, array_of, array_on, lung, offset, solid, stored_as


@pytest.fixture(scope="module")
def scan():
    return lung().scan(solid(10), solid(6, 6.5, 0, 0))


def voxel(scan, point):
    return tuple(np.rint(scan.grid.to_index(np.array(point))).astype(int))


def test_one_click_moves_a_whole_part(scan):
    lump = lung().mask(solid(6, 6.5, 0, 0)[0]) & ~lung().mask(solid(10)[0])
    point = offset(7.5, 0, 0)
    assert array_of(segment_nodule(scan, CENTRE, include=[point]))[lump].mean() > 0.7
    assert array_of(segment_nodule(scan, CENTRE, exclude=[point]))[lump].mean() < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_a_clicked_voxel_stays_so_whatever_else_is_done(scan, seed):
    rng = np.random.default_rng(seed)
    include, exclude = (CENTRE + rng.uniform(-reach, reach, (3, 3)) for reach in (12, 4))
    mask = array_of(segment_nodule(scan, CENTRE, include=include, exclude=exclude, looseness=rng.uniform(-1, 1)))
    assert all(mask[voxel(scan, point)] for point in include)
    assert not any(mask[voxel(scan, point)] for point in exclude)


def test_looser_masks_hold_tighter_ones(scan):
    masks = [array_of(segment_nodule(scan, CENTRE, looseness=value)) for value in (-1, -0.3, 0, 0.3, 1)]
    assert all((tight <= loose).all() and tight.sum() < loose.sum() for tight, loose in pairwise(masks))
    assert masks[0].sum() / masks[2].sum() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("stored", ORIENTATIONS[5::11])
def test_corrections_do_not_depend_on_how_the_scan_is_stored(scan, stored):
    options = {"exclude": [offset(7.5, 0.1, 0.1)], "include": [offset(0.1, 5.5, 1)], "looseness": 0.2}
    turned = segment_nodule(stored_as(scan.to_sitk(), *stored), CENTRE, **options)
    assert np.array_equal(array_on(turned.to_sitk(), scan.to_sitk()), array_of(segment_nodule(scan, CENTRE, **options)))


def test_unusable_corrections_are_refused():
    scan = lung(90, (2.5, 1, 1)).scan(solid(8))
    for options, kind in (
        ({"include": [offset(40, 0, 0)]}, "correction_too_far"),
        ({"exclude": [offset(400, 0, 0)]}, "click_outside"),
        ({"looseness": 2}, "bad_looseness"),
        ({"looseness": float("nan")}, "bad_looseness"),
    ):
        with pytest.raises(InputError) as refusal:
            segment_nodule(scan, CENTRE, **options)
        assert refusal.value.kind == kind


@pytest.mark.parametrize(("diameter_mm", "fits"), [(8, True), (24, True), (70, False)])
def test_a_narrow_region_gives_the_same_mask_or_none(diameter_mm, fits):
    scan = lung(150, (2.5, 0.8, 0.8)).scan(solid(diameter_mm))
    narrow = outline_within(Region.around(scan, CENTRE, REACHES_MM[0]), False, None, ())
    assert (narrow is not None) == fits
    if narrow:
        whole = outline_nodule(Region.around(scan, CENTRE))
        assert (narrow.mask.indices.tolist(), narrow.doubts) == (whole.mask.indices.tolist(), whole.doubts)


def test_weights_from_before_corrections_still_work(scan, tmp_path):
    shipped = load_weights(SHIPPED / "nodule.safetensors", "nodule")
    first = "encoders.0.0.0.weight"
    old = replace(
        shipped,
        tensors=shipped.tensors | {first: shipped.tensors[first][:, :14].clone(memory_format=torch.contiguous_format)},
    )
    save_weights(tmp_path / "old", "nodule", old.tensors, {"network": old.settings["network"] | {"in_channels": 14}})
    assert segment_nodule(scan, CENTRE, weights=tmp_path / "old").volume_mm3 == pytest.approx(
        segment_nodule(scan, CENTRE).volume_mm3, rel=0.01
    )
    assert not array_of(segment_nodule(scan, CENTRE, exclude=[CENTRE], weights=tmp_path / "old"))[voxel(scan, CENTRE)]


def test_two_corrections_on_a_sample_of_real_nodules(data):
    crops = load_crops(data, "test")[::4]
    scores = [corrected_dice(crop, click_at(crop.scan, clicks.inside(crop, 0), None), None)[-1] for crop in crops]
    assert np.mean(scores) >= 0.87
    assert min(scores) >= 0.5


@pytest.mark.parametrize(("core_mm", "haze_hu"), [(4, -550), (8, -550), (10, -550), (8, -650)])
def test_the_haze_round_a_solid_core_belongs_to_the_nodule(core_mm, haze_hu):
    nodule = segment_nodule(lung(60).scan((solid(20)[0], haze_hu), solid(core_mm)), CENTRE)
    assert nodule.volume_mm3 == pytest.approx(4189, rel=0.15)
