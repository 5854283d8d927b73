"""The brainstem and the cochleae, on a real head. The shipped weights have seen its brainstem, but not its cochleae."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ctassist
from ctassist.datasets.skull_base import SkullBase
from ctassist.errors import InputError
from ctassist.evaluation.skull_base.variations import VARIATIONS, in_source
from ctassist.evaluation.varied import with_ball
from ctassist.inference import SHIPPED
from ctassist.io.images.files import read_image
from ctassist.metrics import dice
from ctassist.optic import phantom
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.skull_base.job import drawing_skull_base
from ctassist.optic.skull_base.model import EAR_JOB, load_model
from ctassist.optic.structures import BRAINSTEM, BY_NAME, LEFT_COCHLEA, RIGHT_COCHLEA, SKULL_BASE
from ctassist.scan import Mask, Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.scan import Gap
from ctassist.scan.section import move_mask
from ctassist.worker.job import run_job

NAMES = [structure.name for structure in SKULL_BASE]
EARS = (LEFT_COCHLEA, RIGHT_COCHLEA)


def drawn(scan, names=NAMES, **options):
    outlines = run_job(drawing_skull_base(scan, names, **options))
    return {BY_NAME[contour.name]: contour for contour in outlines.structures}


def overlap(one, other):
    box = (one | other).box
    return dice(one.within(box), other.within(box))


def centre_mm(mask, grid):
    return grid.to_ras(mask.indices.mean(0))


def slices(scan, first, stop):
    box = (slice(first, stop), *scan.grid.box[1:])
    return Scan(scan.hu[box], scan.grid.crop(box))


def refusal(scan, **options):
    with pytest.raises(InputError) as caught:
        drawn(scan, **options)
    return caught.value.kind


@pytest.fixture(scope="module")
def whole(head_series):
    return ctassist.read_scan(head_series)


@pytest.fixture(scope="module")
def head(whole):
    """The head without the shoulders and the air round it, with our own contours."""
    middle = whole.grid.to_ras(drawn(whole)[BRAINSTEM].mask.indices.mean(0))
    box = whole.grid.box_around(whole.grid.to_index(middle), 120)
    scan = Scan(whole.hu[box], whole.grid.crop(box))
    return SkullBase("", "", scan, {structure: {"own": each.mask} for structure, each in drawn(scan).items()})


def own(head, structure):
    return head.contours[structure]["own"]


def test_a_head_and_neck_scan_gives_all_three_without_a_doubt(whole, data):
    found = ctassist.contour_optic(whole, organs="brainstem,cochleae")
    labels, header = read_image(data / "optic/shapes/0522c0002_pddca.nrrd")
    expert = move_mask(Mask.of(labels == BRAINSTEM.label), header.grid, whole.grid)
    assert overlap(found["Brainstem"].mask, expert) > 0.85
    assert not any(found[name].doubts for name in NAMES)

    left, stem, right = (centre_mm(found[name].mask, whole.grid) for name in ("Cochlea_L", "Brainstem", "Cochlea_R"))
    assert left[0] < stem[0] - 25 and stem[0] + 25 < right[0] and 60 < np.linalg.norm(left - right) < 80
    for ear in EARS:  # Fluid, in the densest bone of the body.
        mask = found[ear.name].mask
        round_it = whole.hu[whole.grid.box_around(mask.indices.mean(0), 5)]
        assert whole.hu[mask.box][mask.voxels].mean() < round_it.max() - 500 and round_it.max() > 1200


@pytest.mark.parametrize(
    "variation",
    [
        "1 mm slices, 0.7 mm pixels",
        "Pitched -25 degrees",
        "Gantry tilt 20 degrees",
        "0.7 of the size",
        "Sharpened, with 30 HU of noise",
        "40 HU too high",
        "Stored sagittally, origin 300 mm off",
    ],
)
def test_another_protocol_pose_or_size_gives_the_same_organs(head, variation):
    varied = VARIATIONS[variation](head)
    found = drawn(varied[0])
    assert overlap(in_source(found[BRAINSTEM].mask, varied, head), own(head, BRAINSTEM)) > 0.87
    for ear in EARS:
        apart_mm = centre_mm(found[ear].mask, varied[1]) - centre_mm(own(head, ear), head.scan.grid)
        assert np.linalg.norm(apart_mm) < 1.5
    doubts = {doubt for contour in found.values() for doubt in contour.doubts}
    assert doubts == ({"small_head"} if "size" in variation else set())


@pytest.mark.parametrize("offset_hu", [-100, 120])
def test_shifted_hu_are_corrected_for_and_said(head, offset_hu):
    found = drawn(Scan(head.scan.hu + offset_hu, head.scan.grid))[BRAINSTEM]
    assert found.doubts == ("hu_offset",) and overlap(found.mask, own(head, BRAINSTEM)) > 0.93


def test_a_scan_that_ends_below_the_orbits_gives_what_it_shows(head):
    stop = max(own(head, ear).box[0].stop for ear in EARS) + 2
    found = ctassist.contour_optic(slices(head.scan, 0, stop), organs=NAMES)
    assert found["Brainstem"].doubts == ("scan_ends",)
    shown = Mask.of(own(head, BRAINSTEM).within((slice(0, stop), *head.scan.grid.box[1:])))
    assert overlap(found["Brainstem"].mask, shown) > 0.9
    assert all(overlap(found[ear.name].mask, own(head, ear)) > 0.75 and not found[ear.name].doubts for ear in EARS)


@pytest.mark.parametrize("keeps_neck", [True, False])
def test_cochleae_beyond_the_scan_are_left_empty(head, keeps_neck):
    level = own(head, LEFT_COCHLEA).start[0]
    found = drawn(slices(head.scan, 0, level - 4) if keeps_neck else slices(head.scan, level + 5, len(head.scan.hu)))
    assert found[BRAINSTEM].mask.count and "scan_ends" in found[BRAINSTEM].doubts
    assert [(found[ear].mask.count, found[ear].doubts) for ear in EARS] == [(0, ("outside_scan",))] * 2


@pytest.mark.parametrize("lost_slices", [2, 5])
def test_a_scan_that_begins_in_the_medulla_keeps_its_lowest_slice(head, lost_slices):
    first = own(head, BRAINSTEM).start[0] + lost_slices
    found = drawn(slices(head.scan, first, len(head.scan.hu)))[BRAINSTEM]
    assert found.doubts == ("scan_ends",) and found.mask.start[0] == 0
    assert found.mask.voxels[0].sum() > 0.6 * own(head, BRAINSTEM).voxels[lost_slices].sum()


def test_the_padded_corner_of_a_tilted_scan_is_an_end_too(head):
    hu, (level, row, _) = head.scan.hu.copy(), own(head, BRAINSTEM).indices.mean(0)
    planes, rows = np.ogrid[: len(hu), : hu.shape[1]]
    hu[planes < level - 7 + 0.12 * (rows - row)] = -1024
    found = drawn(Scan(hu, head.scan.grid))
    assert found[BRAINSTEM].doubts == ("scan_ends",) and overlap(found[BRAINSTEM].mask, own(head, BRAINSTEM)) > 0.85


@pytest.mark.parametrize(("outwards_mm", "mass_hu"), [(17, 80), (0, 5)])
def test_a_mass_in_or_against_the_brainstem_is_a_doubt(head, outwards_mm, mass_hu):
    pons_mm = centre_mm(own(head, BRAINSTEM), head.scan.grid)
    scan, _ = with_ball(head.scan, pons_mm + np.array([outwards_mm, 0, 0]), 22, mass_hu)
    assert "brainstem_mass" in drawn(scan)[BRAINSTEM].doubts


@pytest.mark.parametrize("window_hu", [(-160, 240), (-1024, 400), (-1000, 1000)])
def test_a_clipped_scan_gives_the_brainstem_and_withholds_the_cochleae(head, window_hu):
    found = drawn(Scan(head.scan.hu.clip(*window_hu), head.scan.grid))
    assert overlap(found[BRAINSTEM].mask, own(head, BRAINSTEM)) > 0.99
    assert [(found[ear].mask.count, found[ear].doubts) for ear in EARS] == [(0, ("no_bone_detail",))] * 2


@pytest.mark.parametrize("filling_hu", [-1000, 40, 1700])
def test_no_cochlea_is_drawn_where_there_is_none(head, filling_hu):
    scan, _ = with_ball(head.scan, centre_mm(own(head, LEFT_COCHLEA), head.scan.grid), 14, filling_hu)
    found = drawn(scan)
    assert (found[LEFT_COCHLEA].mask.count, found[LEFT_COCHLEA].doubts) == (0, ("no_labyrinth",))
    assert overlap(found[RIGHT_COCHLEA].mask, own(head, RIGHT_COCHLEA)) > 0.8


def test_what_shows_no_skull_base_is_refused(head, chest_series):
    chest, lowest = ctassist.read_scan(chest_series), own(head, BRAINSTEM).start[0]
    neck, crown = slices(head.scan, 0, lowest - 3), slices(head.scan, lowest + 28, len(head.scan.hu))
    nothing = Scan(np.full_like(neck.hu, -1000), neck.grid)
    for scan in (chest, neck, crown, nothing, phantom.head()):
        assert refusal(scan) == "no_skull_base"


def test_a_missing_slice_refuses_only_the_organs_near_it(head):
    lowest = own(head, BRAINSTEM).start[0]
    scan = replace(head.scan, gaps=(Gap(lowest + 1, lowest + 2, 6.0),))
    assert refusal(scan) == "missing_slice"
    assert drawn(scan, ["Cochlea_L"])[LEFT_COCHLEA].mask.shape_key == own(head, LEFT_COCHLEA).shape_key


def test_a_transformed_scan_is_contoured_where_it_lies(head):
    turn, grid = Rotation.from_euler("z", 5, True), head.scan.grid
    near = Scan(head.scan.hu, replace(grid, origin_mm=grid.origin_mm + 50, steps_mm=turn.apply(grid.steps_mm)))
    found = drawn(head.scan, scan_near=lambda box: near)
    assert all(overlap(found[structure].mask, own(head, structure)) > 0.98 for structure in SKULL_BASE)


def test_the_shipped_networks_stand_in_for_those_that_a_folder_lacks(tmp_path, head):
    shutil.copy(SHIPPED / "optic-orbits.safetensors", tmp_path)
    assert [each.name for each in load_model(tmp_path).values()] == [each.name for each in load_model().values()]
    (tmp_path / f"{EAR_JOB}.safetensors").write_bytes(b"damaged")
    assert refusal(head.scan, weights=tmp_path) == "bad_weights"
    assert refusal(head.scan, weights=tmp_path / "mistyped") == "not_found"


def test_a_frame_is_recovered_from_its_places_and_is_never_a_mirror_image():
    rng = np.random.default_rng(0)
    for _ in range(20):
        frame = Frame(rng.normal(0, 300, 3), Rotation.random(rng=rng).apply(PATIENT_AXES), rng.uniform(0.6, 1.2))
        places, weights = rng.normal(0, 30, (40, 3)), rng.random(40)
        fitted = Frame.fitted(places, frame.to_ras(places), weights)
        assert np.allclose(fitted.to_place(frame.to_ras(places)), places)
        mirrored = Frame.fitted(places * [1, 1, -1], frame.to_ras(places), weights)
        assert np.linalg.det(mirrored.axes) == pytest.approx(np.linalg.det(PATIENT_AXES))
