"""`ctassist report`, follow-up, and the DICOM that is handed on."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ctassist
from ctassist.cli import main
from ctassist.datasets import samples
from ctassist.evaluation.nodule.follow_up import Deformation, lung_points
from ctassist.io.dicom.contours import ContourFile
from ctassist.nodule import phantom
from ctassist.nodule.follow_up.registration import register
from ctassist.scan.grid import as_point
from ctassist.scan.phantom import Phantom, ball, centred_grid, ellipsoid, tube
from support.dicom import sheared, write_series
from support.docs import run_commands
from support.scans import CENTRE, array_of, lung, offset, solid
from support.tables import read_csv

GROWN, STABLE, NEW, RESOLVED, HIGH = (-70, -20, 0), (70, 25, -10), (60, -35, 5), (-75, 30, -8), (-60, 0, 36)
SHIFT = np.array([30, -45, 200])


def chest(nodules, shift=(0, 0, 0), height_mm=96, seed=0):
    def at(*point):
        return tuple(np.add(point, shift))

    rng = np.random.default_rng(0)
    vessels = [
        tube(at(x, y, 0), (*rng.uniform(-0.5, 0.5, 2), 1), 3) for x, y in ((-50, 12), (45, 5), (90, -10), (-95, 5))
    ]
    return Phantom(centred_grid(at(0, 0, 0), (height_mm, 200, 290), (2.0, 1.0, 1.0))).scan(
        (ball(at(0, 0, 0), 1000), -1000),
        (ellipsoid(at(0, 0, 0), (140, 95, 300)), phantom.TISSUE_HU),
        *((ellipsoid(at(x, 0, 0), (52, 72, 80)), phantom.LUNG_HU) for x in (-68, 68)),
        *((shape, phantom.TISSUE_HU) for shape in (*vessels, *(ball(at(*p), mm) for p, mm in nodules))),
        seed=seed,
    )


def clicks(*points):
    return [f"--click={','.join(map(str, point))}" for point in points]


def values(group):
    return {item["quantity"]["CodeMeaning"]: float(item["value"]) for item in group["measurementItems"]}


def test_follow_up_from_the_command_line(tmp_path, monkeypatch, capsys, validator, dcmqi):
    monkeypatch.chdir(tmp_path)
    write_series(
        tmp_path / "now", chest([(GROWN, 12.6), (STABLE, 9), (NEW, 7), (HIGH, 8)]), PatientID="1", StudyDate="20260720"
    )
    write_series(
        tmp_path / "then",
        chest([(GROWN, 10), (STABLE, 9), (RESOLVED, 8)], SHIFT, 56, 1),
        PatientID="2",
        StudyDate="20260101",
    )
    assert main(["nodule", "then", *clicks(GROWN + SHIFT, RESOLVED + SHIFT), "-o", "old"]) == 0
    assert main(["nodule", "now", *clicks(GROWN, STABLE, NEW, HIGH), "-o", "new"]) == 0
    compare = ["report", "now", "new", "--prior", "then", "--prior-results", "old"]
    assert main(compare) == 1
    assert "different patient IDs" in capsys.readouterr().err
    assert main([*compare, "--same-patient"]) == 0
    statuses = ["matched", "new", "outside-prior", "matched", "resolved"]
    rows = read_csv(tmp_path / "new/nodules.csv")
    assert [row["comparison"] for row in rows] == [f"proposed {status}" for status in statuses]
    assert "doubling_days" not in rows[0]
    assert main(["report", "now", "new", "--reviewed-by", "Ann"]) == 1

    assert main(["report", "now", "new", "--confirm", "--reviewed-by", "Ann"]) == 0
    grown, _, _, stable, _ = rows = read_csv(tmp_path / "new/nodules.csv")
    assert [row["comparison"] for row in rows] == statuses
    assert float(grown["doubling_days"]) == pytest.approx(200, rel=0.15)
    assert (stable["doubling_days"], stable["change"]) == ("", "within_error")
    earlier = [group["TrackingUniqueIdentifier"] for group in dcmqi.groups(tmp_path / "old/sr.dcm")]
    groups = dcmqi.groups(tmp_path / "new/sr.dcm")
    tracked = [e.value for e in pydicom.dcmread(tmp_path / "new/sr.dcm").iterall() if e.keyword == "UID"]
    assert (len(groups), groups[0]["TrackingUniqueIdentifier"], tracked[-1]) == (4, *earlier)
    assert pydicom.dcmread(tmp_path / "new/seg.dcm").SegmentSequence[0].TrackingUID == earlier[0]
    assert values(groups[0])["Volume doubling time"] == float(grown["doubling_days"])
    assert validator(tmp_path / "new/sr.dcm") == validator(tmp_path / "new/seg.dcm") == set()

    assert main([*compare, "--same-patient"]) == 0
    assert read_csv(tmp_path / "new/nodules.csv") == rows
    assert main(["report", "now", "new", "--interval=100"]) == 0
    assert float(read_csv(tmp_path / "new/nodules.csv")[0]["doubling_days"]) == pytest.approx(100, rel=0.15)

    assert main(["report", "now", "new", "--nodule=1", "--counterpart=new"]) == 0
    rows = read_csv(tmp_path / "new/nodules.csv")
    assert (rows[0]["comparison"], rows[0]["status"], len(rows)) == ("new", "draft", 6)
    assert rows[0]["tracking_uid"] != earlier[0]


@pytest.mark.parametrize("height_mm", [30, 56, 96])
def test_clear_lung_is_not_taken_for_ground_glass(height_mm):
    scan = chest([], height_mm=height_mm)
    for point in (GROWN, STABLE, NEW):
        with pytest.raises(ctassist.NoNoduleError):
            ctassist.segment_nodule(scan, point)


def test_a_study_whose_nodule_has_resolved_is_still_reported(tmp_path, monkeypatch, validator, dcmqi):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "now", chest([], height_mm=30))
    sitk.WriteImage(chest([(GROWN, 10)], SHIFT, 30, 1).to_sitk(), "then.nrrd")
    assert main(["nodule", "then.nrrd", *clicks(GROWN + SHIFT), "-o", "old"]) == 0
    assert main(["report", "now", "new", "--prior=then.nrrd", "--prior-results=old", "--interval=90"]) == 0
    assert main(["report", "now", "new", "--confirm"]) == 0
    assert read_csv(tmp_path / "new/nodules.csv")[0]["comparison"] == "resolved"
    assert validator(tmp_path / "new/sr.dcm") == set()


def test_registration_under_a_known_deformation(chest_series):
    scan, deformation = ctassist.read_scan(chest_series), Deformation(2.0, seed=7)
    prior = deformation.prior(scan)
    then_mm = lung_points(prior, 0, 12)
    now_mm = deformation.to_current(then_mm)
    top_mm = as_point(scan.grid.to_ras(np.array([132, 256, 256])))
    registration = register(scan, prior, [*map(as_point, now_mm), top_mm], list(map(as_point, then_mm)))
    forwards, backwards = list(registration.in_prior), registration.in_current
    assert not forwards.pop().inside
    for places, truth_mm in ((forwards, then_mm), (backwards, now_mm)):
        assert np.linalg.norm([place.point_mm for place in places] - truth_mm, axis=1).max() < 4


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan = lung(64).scan(solid(10), solid(7, 18, 0, 20))
    for k in range(len(scan.hu)):
        write_series(tmp_path / "ct", scan, [k], SeriesInstanceUID="1.2.3", InstanceNumber=100 - k, SeriesNumber=4)
    assert main(["nodule", "ct", *clicks(CENTRE), "--looseness=-0.3", *clicks(offset(18, 0, 20)), "-o", "out"]) == 0
    return scan, tmp_path / "out"


def test_what_is_handed_on_reflects_the_edits(results, validator, dcmqi):
    scan, out = results
    assert pydicom.dcmread(out / "sr.dcm").VerificationFlag == "UNVERIFIED"
    comment = "=SUM(A1) <script>ü 肺</script>"
    axis = ["--axis=long", "--from", *map(str, offset(-6, 0, 0)), "--to", *map(str, offset(6, 0, 0))]
    notes = ["--nodule=1", "--type=solid", "--lobe=LUL", "--comment", comment, "--setting=screening", *axis]
    notes.append("--exam-category=0")
    assert main(["report", "ct", "out", *notes, "--reviewed-by", "Zoë 李", "--organisation", "Spital"]) == 0

    row, _ = read_csv(out / "nodules.csv")
    assert (row["long_axis_mm"], row["comment"], row["status"], row["series"]) == (
        "12.0",
        f"'{comment}",
        "reviewed",
        "4",
    )
    assert int(row["image"]) == pytest.approx(100 - scan.grid.to_index(np.array(CENTRE))[0], abs=0.5)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;ü 肺" in page and "<script" not in page and "http" not in page.replace("http-equiv", "")
    report, seg = pydicom.dcmread(out / "sr.dcm"), pydicom.dcmread(out / "seg.dcm")
    assert (report.VerificationFlag, report.VerifyingObserverSequence[0].VerifyingObserverName) == (
        "VERIFIED",
        "Zoë 李",
    )
    assert (seg.PatientName, seg.SegmentSequence[0].SegmentAlgorithmType) == ("Müller^Zoë", "SEMIAUTOMATIC")
    assert validator(out / "sr.dcm") == validator(out / "seg.dcm") == set()

    masks, group = dcmqi.masks(out / "seg.dcm", scan.to_sitk()), dcmqi.groups(out / "sr.dcm")[0]
    assert np.array_equal(masks[0], array_of(ctassist.segment_nodule(scan, CENTRE, looseness=-0.3)))
    assert np.array_equal(masks[1], array_of(ctassist.segment_nodule(scan, offset(18, 0, 20))))
    assert (values(group)["Long axis"], values(group)["Volume"]) == (12, float(row["volume_mm3"]))
    assert (group["FindingSite"]["CodeValue"], group["Laterality"]["CodeValue"]) == ("45653009", "7771000")


def test_the_manuals_category_example(results, tmp_path):
    (tmp_path / "CT").symlink_to("ct")
    (tmp_path / "results").symlink_to("out")
    assert run_commands("docs/researcher/nodules.md", "Giving categories") == [0, 0]
    row, unconfirmed = read_csv(tmp_path / "out/nodules.csv")
    assert (row["category"], unconfirmed["category"]) == ("4X", "")
    assert "Coronary calcification" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_editing_the_mask_file_resets_the_review(results):
    _, out = results
    assert main(["report", "ct", "out", "--reviewed-by", "Ann"]) == main(["report", "ct", "out"]) == 0
    before = read_csv(out / "nodules.csv")[0]
    image = sitk.ReadImage(out / "nodules.seg.nrrd")
    image[image.TransformPhysicalPointToIndex(np.multiply(offset(0, 4.9, 0), (-1, -1, 1)).tolist())] = 1
    sitk.WriteImage(image, out / "nodules.seg.nrrd")
    assert main(["report", "ct", "out"]) == 0
    after = read_csv(out / "nodules.csv")[0]
    assert (before["status"], after["status"], after["tracking_uid"]) == ("reviewed", "draft", before["tracking_uid"])
    assert pydicom.dcmread(out / "sr.dcm").VerificationFlag == "UNVERIFIED"


def test_results_are_refused_on_another_ct(results, tmp_path, capsys):
    sitk.WriteImage(lung(64).scan(solid(10), seed=1).to_sitk(), tmp_path / "other.nrrd")
    assert main(["report", "other.nrrd", "out"]) == 1
    assert "another CT" in capsys.readouterr().err


def test_a_tilted_series_gets_its_seg_on_its_own_slices(tmp_path, validator):
    folder = write_series(tmp_path / "ct", Phantom(sheared(lung().grid, CENTRE)).scan(solid(12, 0, 0, 8)))
    assert main(["nodule", str(folder), *clicks(offset(0, 0, 8)), "-o", str(tmp_path / "out")]) == 0
    scan = ctassist.read_scan(folder)
    (drawn,) = ContourFile.open(tmp_path / "out/seg.dcm").read(scan, bool)
    assert np.array_equal(drawn.mask.indices, ctassist.segment_nodule(scan, offset(0, 0, 8)).mask.indices)
    assert validator(tmp_path / "out/seg.dcm") == set()


def test_the_real_chest_and_head_as_dicom(chest_series, head_series, tmp_path, validator, dcmqi):
    assert main(["nodule", str(chest_series), *clicks(samples.CHEST_CLICK_MM), "-o", str(tmp_path)]) == 0
    found = ctassist.contour_optic(head_series)
    found.write_seg(tmp_path / "optic-seg.dcm", prv_mm=3)
    assert [validator(tmp_path / name) for name in ("seg.dcm", "sr.dcm", "optic-seg.dcm")] == [set()] * 3
    masks = dcmqi.masks(tmp_path / "optic-seg.dcm", found.scan.to_sitk())
    segments = found.with_prvs(3).segments().values()
    assert [np.argwhere(mask).tolist() for mask in masks] == [s.mask.indices.tolist() for s in segments]
