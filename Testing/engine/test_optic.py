"""The shipped networks have seen these heads, so these tests prove the pipeline, not its accuracy."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ctassist import InputError, contour_optic, read_scan
from ctassist.cli import main
from ctassist.evaluation.optic import variations
from ctassist.evaluation.optic.cases import is_one_piece, score
from ctassist.evaluation.varied import reordered
from ctassist.inference import SHIPPED
from ctassist.metrics import dice
from ctassist.optic import read_contours, write_contours
from ctassist.optic.contouring import slicewise
from ctassist.optic.contouring.inputs import Field, overview
from ctassist.optic.contouring.model import load_model
from ctassist.optic.structures import LEFT, ORBITAL, RIGHT
from ctassist.scan.grid import PATIENT_AXES, Grid, Reorientation
from ctassist.scan.scan import Gap, Scan
from support.dicom import contours
from support.optic import real_head
from support.stored import unpack
from support.tables import read_csv

NAMES = ["OpticNrv_L", "OpticNrv_R", "OpticChiasm"]


@pytest.fixture(scope="module")
def head(data, tmp_path_factory):
    return real_head(data, tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def found(head):
    return contour_optic(head.scan, organs="pathway,eyes,lenses")


def labels_of(found):
    return sitk.GetArrayFromImage(found.to_sitk())


def overlaps(labels, truth):
    return np.array([dice(labels == label, truth == label) for label in (1, 2, 3)])


def test_from_the_real_series_to_a_valid_structure_set(head_series, head_labels, tmp_path, validator, rasterise):
    assert main(["optic", str(head_series), "-o", str(tmp_path), "--prv", "2"]) == 0
    image = sitk.ReadImage(tmp_path / "optic.seg.nrrd")
    labels = sitk.GetArrayFromImage(image)
    assert (overlaps(labels, head_labels) > (0.7, 0.7, 0.55)).all()

    assert validator(tmp_path / "rtstruct.dcm") == set()
    drawn, polygons = rasterise(tmp_path / "rtstruct.dcm", image), contours(pydicom.dcmread(tmp_path / "rtstruct.dcm"))
    assert list(polygons) == [*NAMES, "OpticNrv_PRV02_L", "OpticNrv_PRV02_R", "OpticChiasm_PRV2"]
    for label, name in enumerate(NAMES, start=1):
        assert np.array_equal(drawn[name], labels == label)
    assert drawn["OpticChiasm_PRV2"][labels == 3].all()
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
    assert {path.name for path in tmp_path.iterdir()} >= {"optic.seg.nrrd", "optic.csv", "optic.png"}
    assert not list(tmp_path.glob("*.dcm"))


@pytest.mark.parametrize("name", variations.VARIATIONS)
def test_other_scanners_and_poses(head, name):
    varied = variations.VARIATIONS[name](head)
    found = contour_optic(varied.scan, organs="pathway,eyes,lenses")
    assert is_one_piece(found)
    assert (overlaps(varied.labels_on(labels_of(found), head.scan.grid), head.labels) > (0.55, 0.6, 0.5)).all()


def test_all_seven_structures_are_drawn_and_the_pathway_does_not_depend_on_the_rest(head, found):
    scores = [score(found[each.name].mask, head.mask(each), head.scan.grid).dice for each in ORBITAL]
    assert (np.array(scores) > (0.65, 0.65, 0.65, 0.9, 0.9, 0.75, 0.75)).all()
    assert is_one_piece(found)
    three = contour_optic(head.scan).structures
    assert [(c.mask.shape_key, c.doubts) for c in three] == [(c.mask.shape_key, c.doubts) for c in found.structures[:3]]


def test_dsrf_contours_by_default_and_alone_if_asked(head, found, data, tmp_path):
    assert "optic-dsrf" in found.weights and "optic-contours" in found.weights
    assert all(contour.agreement > 0.7 for contour in found.structures[:5])
    assert main(["optic", str(data / "optic" / f"{head.id}_ct.nrrd"), "-o", str(tmp_path), "--dsrf-only"]) == 0
    alone = read_contours(tmp_path, head.scan)
    assert "optic-dsrf" in alone.weights and "optic-contours" not in alone.weights
    assert [contour.agreement for contour in alone.structures] == [None] * 3
    assert (overlaps(labels_of(alone), head.labels) > 0.6).all()


def test_a_batch_can_choose_dsrf_alone(head, data, tmp_path):
    (tmp_path / "cases").mkdir()
    shutil.copyfile(data / "optic" / f"{head.id}_ct.nrrd", tmp_path / "cases/a.nrrd")
    for options, has_unet in ((["--dsrf-only"], False), ([], True)):
        assert main(["batch", "optic", str(tmp_path / "cases"), "-o", str(tmp_path / "out"), *options]) == 0
        row = read_csv(tmp_path / "out/results.csv")[0]
        assert ("optic-contours" in row["weights"]) == bool(row["agreement"]) == has_unet


def test_a_chiasm_that_the_networks_place_differently_is_doubted_up_to_the_export(head, found, monkeypatch, tmp_path):
    def misplaced(windows):
        probabilities = own(windows)
        probabilities[:, 1] = np.roll(probabilities[:, 1], 4, axis=2)
        return probabilities

    dsrf = load_model().contourers[0]
    own = dsrf.probabilities
    monkeypatch.setattr(dsrf, "probabilities", misplaced)
    write_contours(tmp_path, contour_optic(head.scan))
    doubted = read_contours(tmp_path, head.scan)
    assert ["disagreement" in contour.doubts for contour in doubted.structures] == [False, False, True]
    assert doubted["OpticChiasm"].agreement < 0.7 < found["OpticChiasm"].agreement
    assert "networks draw it differently" in doubted.segments()["OpticChiasm"].description


def test_weights_of_one_network_are_not_mixed_with_the_shipped_dsrf(head, tmp_path):
    """As CTAssist 0.3.0 trained them."""
    for job in ("optic-orbits", "optic-contours"):
        shutil.copy(SHIPPED / f"{job}.safetensors", tmp_path)
    theirs = contour_optic(head.scan, weights=tmp_path)
    assert "optic-dsrf" not in theirs.weights and (overlaps(labels_of(theirs), head.labels) > 0.6).all()
    with pytest.raises(InputError, match="holds no DSRF"):
        contour_optic(head.scan, weights=tmp_path, dsrf_only=True)


@pytest.mark.parametrize("slice_mm", [0.8, 1.2, 2, 2.4, 4])
def test_the_last_digit_of_a_spacing_does_not_change_what_the_orbit_finder_sees(slice_mm):
    hu = np.random.default_rng(0).integers(-200, 200, (30, 9, 9), np.int16)
    seen = []
    for error in (-1e-6, 0, 1e-15, 1e-6):
        steps_mm = PATIENT_AXES * [[slice_mm], [1.25], [1.25]] * (1 + error)
        seen.append(overview(Scan(hu, Grid(hu.shape, np.zeros(3), steps_mm))).values)
    assert all(np.array_equal(values, seen[0]) for values in seen)


def test_a_canal_that_bone_hides_is_crossed_and_marked(head):
    grid, hu = head.scan.grid, head.scan.hu.copy()
    hu[grid.box_around(grid.to_index(head.landmarks_mm[0, 1:].mean(0)), 8)] = 800
    found = contour_optic(Scan(hu, grid), organs="pathway,eyes,lenses")
    assert is_one_piece(found)
    assert "modelled" in found[LEFT.name].doubts
    assert sum(found[LEFT.name].gaps_mm) > 8 > sum(found[RIGHT.name].gaps_mm)


def test_an_eye_in_an_emptied_orbit_is_withheld(head, found):
    hu = head.scan.hu.copy()
    hu[found["Eye_L"].mask.box] = -80
    emptied = contour_optic(Scan(hu, head.scan.grid), organs="eyes")
    assert (emptied["Eye_L"].mask.count, emptied["Eye_L"].doubts) == (0, ("no_eye",))
    assert "unusual_density" not in emptied["Eye_R"].doubts


def test_contouring_does_not_import_torch():
    code = "import sys, ctassist.optic.phantom as p, ctassist; ctassist.contour_optic(p.head()); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_slicewise_weights_draw_the_pathway_and_the_shipped_ones_the_eyes(head, found, tmp_path, monkeypatch):
    """The stored weights are untrained, so their network is replaced by one that reads the expert's labels."""
    unpack("weights-0.2.0.zip", tmp_path)
    shutil.copy(SHIPPED / "optic-orbits.safetensors", tmp_path)
    (network,), predict = load_model(tmp_path).contourers, slicewise._predict
    assert network.is_slicewise

    def read_labels(channels):
        """A network calls left whichever nerve is in the later columns."""
        own = channels[:, slicewise.WINDOW.own_channel]
        nerves, in_later_columns = own.clip(0), np.arange(own.shape[2]) >= own.shape[2] / 2
        return np.stack([nerves * in_later_columns, nerves * ~in_later_columns, (-own).clip(0)], 1)

    labels = Field(np.isin(head.labels, (1, 2)) - (head.labels == 3).astype(np.float32), head.scan.grid)
    monkeypatch.setattr(network, "probabilities", read_labels)
    monkeypatch.setattr(slicewise, "_predict", lambda network, _, *rest: predict(network, labels, *rest))
    theirs = contour_optic(head.scan, organs="pathway,eyes,lenses", weights=tmp_path)
    assert (overlaps(labels_of(theirs), head.labels) > 0.8).all()
    assert theirs["Eye_L"].mask.shape_key == found["Eye_L"].mask.shape_key


def test_storage_order_and_origin_change_nothing(head, found):
    expected, rng = labels_of(found), np.random.default_rng(0)
    for _ in range(3):
        turn = Reorientation(tuple(rng.permutation(3)), tuple(np.flatnonzero(rng.random(3) < 0.5)))
        varied = reordered(head.scan, turn, rng.choice((-300, 300), 3))
        assert overlaps(turn.undo(labels_of(contour_optic(varied.scan))), expected).min() > 0.995


def test_scans_without_orbits_are_refused(head, chest_series, dicom_cases):
    chest = read_scan(chest_series)
    for source in (
        chest,
        dicom_cases / "seg_dcmqi",
        dicom_cases / "fractional_slope",
        variations.cut_below_orbits(head, 15),
    ):
        with pytest.raises(InputError, match="not of the head, stops short"):
            contour_optic(source)
    with pytest.raises(InputError, match="modality is MR"):
        contour_optic(dicom_cases / "mr_refuse")
    long = variations.stitched(head, [chest])
    assert overlaps(long.labels_on(labels_of(contour_optic(long.scan)), head.scan.grid), head.labels).min() > 0.55


def test_a_scan_that_cuts_through_the_structures_says_so(head, found):
    assert not any("scan_ends" in contour.doubts for contour in found.structures)
    cut = contour_optic(variations.cut_below_orbits(head, -2.5))
    assert all("scan_ends" in contour.doubts for contour in cut.structures)


def test_a_slice_missing_at_the_nerves_is_refused(head):
    with pytest.raises(InputError, match="gap of 5"):
        contour_optic(Scan(head.scan.hu, head.scan.grid, gaps=(Gap(18, 20, 5.0),)))
