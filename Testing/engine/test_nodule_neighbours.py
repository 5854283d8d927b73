"""A lesion beside a listed nodule is its own nodule, and a second click on one lesion is not."""

import numpy as np
import pytest

from ctassist.errors import ClickError
from ctassist.nodule.segmentation.correction import Loosening, adding, undoing
from ctassist.nodule.segmentation.ct import Ct
from ctassist.nodule.segmentation.necks import parted
from ctassist.nodule.segmentation.outliner import AlreadyListedError, Outliner, Request
from ctassist.scan import Mask
from ctassist.worker.job import run_job
from support.scans import lung, offset, solid

PHANTOM = lung(72)


def dice(mask, truth):
    return 2 * mask.shared_with(truth) / (mask.count + truth.count)


def pair(listed_mm, other_mm, gap_mm, hu):
    """A CT, the mask of a solid nodule in it, and the centre and mask of a lesion beside that."""
    place = (listed_mm / 2 + gap_mm + other_mm / 2) * np.array([0.6, 0, -0.8])
    listed, other = solid(listed_mm), (solid(other_mm, *place)[0], hu)
    mask = Mask.of(PHANTOM.mask(listed[0]))
    return Ct.of(PHANTOM.scan(other, listed)), mask, offset(*place), Mask.of(PHANTOM.mask(other[0])) - mask


# Without a neighbour, the network may outline both as one, or the larger in place of the one clicked.
PAIRS = [(26, 16, -2, -500), (12, 9, -2, 30), (12, 9, -2, -500), (26, 5, 0.5, 30), (26, 5, 0.5, -500)]


@pytest.mark.parametrize("sizes", PAIRS)
def test_a_lesion_that_touches_a_listed_nodule_gets_its_own_outline(sizes):
    ct, listed, centre, truth = pair(*sizes)
    mask, _history = run_job(Outliner().segment(ct, Request(centre), False, lambda: {"first": listed}))
    assert dice(mask, truth) > 0.8
    assert not mask.shared_with(listed)


@pytest.mark.parametrize(
    "sizes", [(8, 8, 2, 30), (6, 6, 4, -500), (24, 8, 10, 30), (8, 8, 0, 30), (24, 8, 0, 30), (22, 20, -1, 30)]
)
def test_two_lesions_stay_two_at_a_first_click(sizes):
    ct, first, centre, second = pair(*sizes)
    for click, truth in ((offset(0, 0, 0), first), (centre, second)):
        assert dice(run_job(Outliner().segment(ct, Request(click), False))[0], truth) > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_is_parted_at_a_neck_and_not_at_a_lobe(seed):
    direction = np.random.default_rng(seed).normal(size=3)
    direction /= np.linalg.norm(direction)
    first, touching, lobe = (PHANTOM.mask(solid(14, *(mm * direction))[0]) for mm in (0, 13.5, 8))
    assert parted(first | lobe, PHANTOM.grid.spacing_mm) is None
    parts = parted(first | touching, PHANTOM.grid.spacing_mm)
    assert np.array_equal(parts > 0, first | touching)
    assert dice(Mask.of(parts == np.median(parts[first])), Mask.of(first)) > 0.97


@pytest.mark.parametrize("way", ["click", "drag"])
def test_corrections_and_undo_keep_to_the_lesion_also_after_a_restart(way):
    ct, listed, centre, truth = pair(26, 16, -2, -500)
    ends = np.add(centre, (0, -7.5, 0)), np.add(centre, (0, 7.5, 0))
    request = Request(centre) if way == "click" else Request(diameter_mm=ends)
    first, history = run_job(Outliner().segment(ct, request, False, lambda: {"first": listed}))
    assert dice(first, truth) > 0.8
    looser, later = run_job(Outliner().correct(ct, lambda: (first, history, [listed]), adding(Loosening(0.25))))
    assert looser.count == pytest.approx(first.count * 2**0.25, rel=0.1)
    undone, _history = run_job(Outliner().correct(ct, lambda: (looser, later, [listed]), undoing))
    assert np.array_equal(undone.indices, first.indices)


def test_a_small_candidate_is_not_outlined_as_the_unlisted_mass_beside_it():
    ct, _mass, centre, truth = pair(26, 5, 0.5, 30)
    first, history = run_job(Outliner().segment(ct, Request(centre, rough_mm=5), True))
    assert dice(first, truth) > 0.8
    looser, _history = run_job(Outliner().correct(ct, lambda: (first, history, []), adding(Loosening(0.25))))
    assert dice(looser, truth) > 0.7


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(("listed_mm", "click_mm"), [(16, 0), (16, 7), (16, 9), (12, 0), (12, 7)])
def test_another_click_on_a_listed_lesion_adds_none_even_if_its_mask_is_tight(listed_mm, click_mm, force):
    ct, listed = Ct.of(PHANTOM.scan(solid(16))), Mask.of(PHANTOM.mask(solid(listed_mm)[0]))
    with pytest.raises(AlreadyListedError) as refusal:
        run_job(Outliner().segment(ct, Request(offset(click_mm, 0, 0)), force, lambda: {"first": listed}))
    assert refusal.value.values["key"] == "first"


def test_a_drag_across_a_listed_nodule_adds_none():
    ct, listed = Ct.of(PHANTOM.scan(solid(20))), Mask.of(PHANTOM.mask(solid(8)[0]))
    request = Request(diameter_mm=(offset(-10, 0, 0), offset(10, 0, 0)))
    with pytest.raises(ClickError) as refusal:
        run_job(Outliner().segment(ct, request, False, lambda: {"first": listed}))
    assert refusal.value.kind == "crosses_nodule"
