"""The measurement report: its codes, what Slicer's loader needs of it, and its versions."""

import shutil
from dataclasses import replace

import highdicom
import pydicom
import pytest

from ctassist import read_scan
from ctassist.cli import main
from ctassist.nodule import read_results
from ctassist.nodule.export.dicom import write_dicom
from ctassist.nodule.export.report_record import report_record
from ctassist.nodule.export.style import segment_of
from support.dicom import objects_in, predecessors, uids_of, write_series
from support.scans import CENTRE, lung, solid
from support.stored import unpack

SCREENING = ["--setting", "screening", "--type", "solid", "--exam-category"]


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlined")
    write_series(folder / "ct", lung(24, (2, 1, 1)).scan(solid(9)), StudyDate="20260115")
    assert main(["nodule", str(folder / "ct"), "--click", *map(str, CENTRE), "-o", str(folder / "results")]) == 0
    return folder


@pytest.fixture
def case(outlined, tmp_path):
    return shutil.copytree(outlined, tmp_path / "case")


def report(case, *options):
    assert main(["report", str(case / "ct"), str(case / "results"), *options]) == 0
    return case / "results"


def export(case, folder, change=lambda assessment: assessment, ct="ct"):
    worksheet = read_results(case / "results", read_scan(case / "ct"))
    assessment = change(worksheet.assessment())
    segments = {finding.key: segment_of(assessment, finding) for finding in assessment.entries}
    write_dicom(folder, assessment, read_scan(case / ct), segments, report_record(worksheet))
    return folder


def values(data, code):
    """The values of a report's items of this name, at any depth."""
    found = []
    for item in data.get("ContentSequence", ()):
        if item.ConceptNameCodeSequence[0].get("CodeValue") == code:
            found.append(item.ConceptCodeSequence[0].CodeValue if item.ValueType == "CODE" else item)
        found += values(item, code)
    return found


def test_type_category_and_margin_have_standard_codes(case, validator):
    options = ["--category", "4B", "--spiculated", "--significant", "Aneurysm", "--reviewed-by", "Ann"]
    path = report(case, *SCREENING, "4X", *options) / "sr.dcm"
    data = pydicom.dcmread(path)
    assert (values(data, "type"), values(data, "112015")) == (["RID50151"], ["112136"])
    assert values(data, "RID50134") == ["RID50140", "RID50141", "RID50710"]
    assert values(data, "category") == ["4B", "4XS"]
    meanings = {}
    for element in data.iterall():
        for item in element.value if element.keyword.endswith("CodeSequence") else ():
            meanings.setdefault((item.get("CodeValue"), item.CodingSchemeDesignator), set()).add(item.CodeMeaning)
    assert all(len(each) == 1 for each in meanings.values()) and validator(path) == set()


def test_the_report_prints_the_conclusions_that_were_signed(case, tmp_path, validator):
    def signed_by_other_rules(assessment):
        signed = replace(assessment.conclusions, category="2", recommendation="As then", due="2027-01-15")
        return replace(
            assessment, signature=replace(assessment.signature, conclusions=replace(signed, impression=("Then",)))
        )

    report(case, *SCREENING, "4A", "--reviewed-by", "Ann")
    data = pydicom.dcmread(export(case, tmp_path / "out", signed_by_other_rules) / "sr.dcm")
    assert values(data, "category")[-1] == "2" and validator(tmp_path / "out/sr.dcm") == set()
    assert [values(data, code)[0].TextValue for code in ("121073", "121075")] == ["Then", "As then"]
    assert values(data, "111054")[0].Date == "20270115"


def test_a_report_without_nodules_has_the_one_row_that_slicers_loader_needs(case, tmp_path, dcmqi, validator):
    path = export(case, tmp_path / "out", lambda assessment: replace(assessment, entries=())) / "sr.dcm"
    (group,) = dcmqi.groups(path)
    assert (group["TrackingIdentifier"], [float(item["value"]) for item in group["measurementItems"]]) == ("Lungs", [0])
    content = highdicom.sr.srread(path).content
    assert content.get_volumetric_roi_measurement_groups() == content.get_planar_roi_measurement_groups() == []
    assert validator(path) == set()


def test_key_images_have_one_size(case):
    images = [pydicom.dcmread(path) for path in (case / "results").glob("key-image-*.dcm")]
    assert len(images) == 2 and len({image.pixel_array.shape for image in images}) == 1


def test_each_version_is_told_from_the_others_and_names_those_that_it_replaces(case, validator):
    steps = [[], ["--reviewed-by=Ann"], ["--comment=b"], ["--reviewed-by=Bo"], ["--comment=c", "--reviewed-by=Cy"]]
    versions = [objects_in(report(case, *options)) for options in steps]
    for objects in zip(*versions, strict=True):
        assert len({data.SeriesDescription for data in objects}) == len(set(map(uids_of, objects))) == 5
        assert [data.SeriesNumber - objects[0].SeriesNumber for data in objects] == [0, 0, 10, 10, 20]
        assert objects[-1].SeriesDescription.endswith("amended (version 3)")
    _, first, _, second, third = reports = [sr for _, sr, _ in versions]
    one, two = uids_of(first), uids_of(second)
    assert list(map(predecessors, reports)) == [[], [], [one], [one], [two, one]]
    assert "amends the report that Bo signed" in values(third, "121078")[0].TextValue
    assert len({values(sr, "112040")[0].UID for sr in reports}) == 1
    assert [validator(path) for path in (case / "results").glob("*.dcm")] == [set()] * 4


def test_one_signature_gives_the_same_objects_but_not_for_a_copy_of_the_ct(case, tmp_path):
    signed = list(map(uids_of, objects_in(report(case, "--reviewed-by=Ann"))))
    assert list(map(uids_of, objects_in(export(case, tmp_path / "again")))) == signed
    write_series(case / "anonymised", read_scan(case / "ct"), StudyDate="20260115")
    assert not set(map(uids_of, objects_in(export(case, tmp_path / "copy", ct="anonymised")))) & set(signed)


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_an_amendment_names_the_report_that_an_earlier_release_wrote(tmp_path, release):
    case = unpack(f"signed-results-{release}.zip", tmp_path)
    old = uids_of(pydicom.dcmread(case / "results/sr.dcm"))
    (case / "results/signed-damaged.zip").write_bytes(b"PK")
    for options in (["--amend", "--setting=incidental"], ["--confirm"] * (release == "0.2.0") + ["--reviewed-by=Bo"]):
        assert predecessors(pydicom.dcmread(report(case, *options) / "sr.dcm")) == [old]
