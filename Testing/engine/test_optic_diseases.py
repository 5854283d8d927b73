"""The patients who need contours most, simulated on a real head. The shipped networks have seen it healthy."""

import numpy as np
import pytest

from ctassist.evaluation.optic import diseases
from ctassist.evaluation.optic.cases import score
from ctassist.optic import contour_optic
from ctassist.optic.structures import CHIASM, LEFT, PATHWAY
from ctassist.scan import Scan
from support.optic import real_head


@pytest.fixture(scope="module")
def head(data, tmp_path_factory):
    return real_head(data, tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def healthy(head):
    return contour_optic(head.scan, organs="pathway,eyes")


def dice(found, head, structure):
    return score(found[structure.name].mask, head.mask(structure), head.scan.grid).dice


def centre_mm(mask, head):
    return head.scan.grid.to_ras(mask.indices.mean(0))


def test_a_healthy_head_has_no_disease(healthy):
    assert [healthy[structure.name].doubts for structure in PATHWAY] == [(), (), ("chiasm",)]


@pytest.mark.parametrize(("kind", "lift_mm"), [("dense", 13), ("isodense", 9), ("cystic", 7)])
def test_a_chiasm_is_found_on_top_of_an_adenoma(head, kind, lift_mm):
    diseased = diseases.with_adenoma(head, lift_mm, kind, np.random.default_rng(0))
    chiasm = contour_optic(diseased.head.scan)[CHIASM.name]
    assert {"sellar_mass", "chiasm_on_mass"} <= set(chiasm.doubts)
    assert np.linalg.norm(centre_mm(chiasm.mask, head) - centre_mm(diseased.head.mask(CHIASM), head)) < 4
    assert chiasm.mask.shared_with(diseased.mass) < 0.25 * chiasm.mask.count


def test_a_chiasm_that_a_mass_has_lifted_out_of_the_scan_is_withheld(head):
    scan = diseases.with_adenoma(head, 15, "dense", np.random.default_rng(0)).head.scan
    box = (slice(0, head.mask(CHIASM).box[0].stop + 2), *scan.grid.box[1:])
    chiasm = contour_optic(Scan(scan.hu[box], scan.grid.crop(box)))[CHIASM.name]
    assert chiasm.mask.count == 0 and {"sellar_mass", "chiasm_not_seen"} <= set(chiasm.doubts)


def test_a_childs_head_is_drawn_as_well_and_at_its_own_size(head, healthy):
    small = diseases.resized(head, 0.7)
    found = contour_optic(small.scan)
    for structure in PATHWAY:
        assert dice(found, small, structure) > 0.9 * dice(healthy, head, structure)
        assert "small_head" in found[structure.name].doubts and "unusual_volume" not in found[structure.name].doubts
    assert found[CHIASM.name].volume_mm3 < 0.5 * healthy[CHIASM.name].volume_mm3


def test_a_sheath_meningioma_is_drawn_at_its_calibre(head):
    thick = diseases.with_thick_nerve(head, 2.4, 55)
    found = contour_optic(thick.scan)
    assert found[LEFT.name].mask.count == pytest.approx(thick.mask(LEFT).count, rel=0.2)
    assert {"thickened", "asymmetric"} <= set(found[LEFT.name].doubts)
    assert "thickened" not in found[LEFT.partner].doubts


@pytest.mark.parametrize("filling_hu", [60, 300], ids=["scar", "implant"])
def test_a_removed_eye_is_named_though_only_the_pathway_is_asked_for(head, healthy, filling_hu):
    eyeless = diseases.without_eye(head, healthy["Eye_L"].mask, filling_hu, np.random.default_rng(0))
    found = contour_optic(eyeless.scan)
    assert ["no_eye" in found[name].doubts for name in (LEFT.name, LEFT.partner)] == [True, False]


@pytest.mark.parametrize("offset_hu", [120, -80])
def test_shifted_hu_are_corrected_for_and_named(head, healthy, offset_hu):
    found = contour_optic(diseases.with_offset(head, offset_hu).scan)
    for structure in PATHWAY:
        assert dice(found, head, structure) > dice(healthy, head, structure) - 0.05
        assert "hu_offset" in found[structure.name].doubts


def test_streaks_make_a_head_unsure_and_not_something_else(head):
    found = contour_optic(diseases.with_streaks(head, 80, np.random.default_rng(0)).scan)
    assert dice(found, head, LEFT) > 0.5 and "unsure" in found[LEFT.name].doubts
