"""The shipped networks have seen these heads, so these tests prove the pipeline, not its accuracy."""

import csv

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ctassist import InputError, contour_optic, read_scan
from ctassist.cli import main
from ctassist.datasets.heads import load_heads
from ctassist.evaluation.optic import variations
from ctassist.inference.weights import SHIPPED, load_weights
from ctassist.metrics import dice
from ctassist.optic.repair import shortest_links
from ctassist.scan.grid import Reorientation
from ctassist.scan.scan import Gap, Scan
from support.dicom import area_mm2, contours

NAMES = ["OpticNrv_L", "OpticNrv_R", "OpticChiasm"]


@pytest.fixture(scope="module")
def head(data):
    return next(head for head in load_heads(data) if head.id == "0522c0659")


def labels_of(found):
    return sitk.GetArrayFromImage(found.to_sitk())


def overlaps(labels, truth):
    return np.array([dice(labels == label, truth == label) for label in (1, 2, 3)])


def test_from_the_real_series_to_a_valid_structure_set(head_series, head_labels, tmp_path, validator, rasterise):
    assert main(["optic", str(head_series), "-o", str(tmp_path), "--prv", "2"]) == 0
    image = sitk.ReadImage(tmp_path / "optic.seg.nrrd")
    labels = sitk.GetArrayFromImage(image)
    assert (overlaps(labels, head_labels) > (0.7, 0.7, 0.55)).all()
    for label in (1, 2):
        assert shortest_links(labels[90:105] == label, labels[90:105] == 3, np.ones(3)) == []

    assert validator(tmp_path / "rtstruct.dcm") == set()
    drawn, polygons = rasterise(tmp_path / "rtstruct.dcm", image), contours(pydicom.dcmread(tmp_path / "rtstruct.dcm"))
    assert list(polygons) == [*NAMES, "OpticNrv_PRV02_L", "OpticNrv_PRV02_R", "OpticChiasm_PRV2"]
    for label, name in enumerate(NAMES, start=1):
        assert np.array_equal(drawn[name], labels == label)
        assert area_mm2(polygons[name]) == pytest.approx((labels == label).sum() * 1.08**2, rel=1e-3)
    prv = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "OpticChiasm-prv.seg.nrrd"))
    assert np.array_equal(drawn["OpticChiasm_PRV2"], prv)
    rows = list(csv.DictReader((tmp_path / "optic.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert "chiasm" in rows[2]["doubts"]

    existing = head_series / "RTStructures.dcm"
    assert main(["optic", str(head_series), "-o", str(tmp_path), "--add-to", str(existing)]) == 1
    assert main(["optic", str(head_series), "-o", str(tmp_path), "--add-to", str(existing), "--overwrite"]) == 0
    assert validator(tmp_path / "rtstruct.dcm") <= validator(existing)
    before, after = (pydicom.dcmread(path) for path in (existing, tmp_path / "rtstruct.dcm"))
    assert list(after.ROIContourSequence)[:-3] == list(before.ROIContourSequence)
    assert not list(tmp_path.glob("*-prv.*"))


def test_without_dicom_there_is_a_message_and_a_segmentation(head, data, tmp_path, capsys):
    assert main(["optic", str(data / "optic" / f"{head.id}_ct.nrrd"), "-o", str(tmp_path)]) == 0
    assert "No RTSTRUCT: This CT did not come from DICOM" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {"optic.seg.nrrd", "optic.csv", "optic.png"}


@pytest.mark.parametrize("name", variations.VARIATIONS)
def test_other_scanners_and_poses(head, name):
    varied = variations.VARIATIONS[name](head)
    labels = varied.labels_on(labels_of(contour_optic(varied.scan)), head.scan.grid)
    assert (overlaps(labels, head.labels) > (0.6, 0.6, 0.45)).all()


def test_storage_order_and_origin_change_nothing(head):
    expected, rng = labels_of(contour_optic(head.scan)), np.random.default_rng(0)
    for _ in range(3):
        turn = Reorientation(tuple(rng.permutation(3)), tuple(np.flatnonzero(rng.random(3) < 0.5)))
        varied = variations.restored(head, turn, rng.choice((-300, 300), 3))
        assert overlaps(turn.undo(labels_of(contour_optic(varied.scan))), expected).min() > 0.995


def test_scans_without_orbits_are_refused(head, chest_series, dicom_cases):
    chest = read_scan(chest_series)
    for source in (
        chest,
        dicom_cases / "seg_dcmqi",
        dicom_cases / "fractional_slope",
        variations.cut_below_orbits(head, 15),
    ):
        with pytest.raises(InputError, match="not of the head, or stops short"):
            contour_optic(source)
    with pytest.raises(InputError, match="modality is MR"):
        contour_optic(dicom_cases / "mr_refuse")
    long = variations.stitched(head, [chest])
    assert overlaps(long.labels_on(labels_of(contour_optic(long.scan)), head.scan.grid), head.labels).min() > 0.55


def test_a_scan_that_cuts_through_the_structures_says_so(head):
    assert not any("scan_ends" in contour.doubts for contour in contour_optic(head.scan).structures)
    cut = contour_optic(variations.cut_below_orbits(head, -2.5))
    assert all("scan_ends" in contour.doubts for contour in cut.structures)


def test_a_slice_missing_at_the_nerves_is_refused(head):
    with pytest.raises(InputError, match="gap of 5"):
        contour_optic(Scan(head.scan.hu, head.scan.grid, gaps=(Gap(18, 20, 5.0),)))


def test_fine_tuning_starts_with_a_frozen_backbone_and_remembers_who_was_seen(data, tmp_path, capsys):
    common = ["train", "optic", "--data", str(data), "-o", str(tmp_path), "--fold=1", "--steps=10"]
    assert main([*common, "--start-from", str(SHIPPED), "--minutes=0"]) == 0
    start = load_weights(SHIPPED / "optic-orbits.safetensors", "optic-orbits").tensors
    paused = load_weights(tmp_path / "optic-orbits.checkpoint", "optic-orbits checkpoint")
    assert [start[key].equal(paused.tensors[key]) for key in ("backbone.0.0.weight", "head.2.weight")] == [True, False]
    assert main([*common, "--start-from", str(SHIPPED)]) == 0
    assert paused.settings["plan"]["start_from"]

    # Weights that began as the shipped ones have seen everybody.
    assert main(["evaluate", "optic", "--data", str(data), str(tmp_path)]) == 1
    assert "trained on every patient" in capsys.readouterr().err
