"""The patient's identity, age and sex, from headers as they really are."""

from dataclasses import replace

import pytest

from ctassist import nodule, read_scan
from ctassist.errors import InputError
from ctassist.io.dicom.patient import Patient
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.follow_up.interval import days_apart
from ctassist.nodule.review.copying import copy_worksheet
from ctassist.scan import Mask
from support.dicom import write_series
from support.priors import NOW, PATIENT
from support.scans import lung, solid


def patient(**header):
    return Patient.read(lambda keyword: {"StudyDate": "20260720", **header}.get(keyword, ""))


@pytest.mark.parametrize(
    ("born", "stated", "years", "is_child"),
    [
        ("19600720", "", 66, False),
        ("19600721", "", 65, False),
        ("1960.07.21", "066Y", 65, False),
        ("", "63", 63, False),
        ("", "63y", 63, False),
        ("19000101", "063Y", 63, False),
        ("20260720", "063Y", 63, False),
        ("20260720", "000Y", None, False),
        ("20300101", "", None, False),
        ("19601340", "999Y", None, False),
        ("00000000", "ANON", None, False),
        ("19500101", "040Y", None, False),
        ("20150101", "040Y", None, True),
        ("20080721", "018Y", 17, True),
        ("", "030M", 2, True),
        ("", "020W", 0, True),
        ("20260720", "000D", 0, True),
    ],
)
def test_the_age_is_the_one_on_the_day_of_the_study(born, stated, years, is_child):
    found = patient(PatientBirthDate=born, PatientAge=stated)
    assert (found.age_years, found.may_be_child) == (years, is_child)


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ({"PatientName": "DOE^JANE^^Dr"}, True),
        ({"PatientName": "Doé^Jane^A=ドウ^ジェーン"}, True),
        ({"PatientName": "Anonymous", "PatientBirthDate": "", "PatientSex": "O", "IssuerOfPatientID": ""}, True),
        ({"PatientID": "P-29"}, False),
        ({"PatientID": ""}, False),
        ({"PatientName": "Doe^Joan"}, False),
        ({"PatientName": "Doe^Jane^Beth"}, False),
        ({"PatientBirthDate": "19600316"}, False),
        ({"PatientBirthDate": "", "PatientAge": "050Y"}, False),
        ({"PatientSex": "male"}, False),
        ({"IssuerOfPatientID": "South"}, False),
    ],
)
def test_one_patient_has_one_id_and_nothing_that_differs(other, is_same):
    own = PATIENT | {"PatientName": "Doe^Jane^Ann", "IssuerOfPatientID": "North"}
    one, two = patient(**own), patient(**own | other)
    assert one.is_same(two) == two.is_same(one) == is_same


@pytest.mark.parametrize("shared", ["", "0", "000000", "ANON", "Anonymized", "unknown", "N/A", "-"])
def test_a_placeholder_is_nobodys_id(shared):
    assert not patient(PatientID=shared).is_same(patient(PatientID=shared))
    assert patient(PatientID="ANON042").is_same(patient(PatientID="ANON042"))


def test_comparing_asks_about_another_patient_with_the_same_id():
    ours, theirs = (StudyInfo.read((PATIENT | NOW | {"PatientBirthDate": day}).get) for day in ("19600315", "19710101"))
    with pytest.raises(InputError, match="birth dates") as refusal:
        days_apart(ours, theirs, same_patient=False)
    assert not any(word in f"{refusal.value} {ours!r} {ours.patient!r}" for word in ("1960", "Doe", "doe"))
    assert days_apart(ours, theirs, same_patient=True) == 0


def sheet_of(folder, setting, **header):
    phantom = lung(24)
    worksheet = nodule.ScanWorksheet(read_scan(write_series(folder, phantom.scan(solid(9)), **PATIENT | NOW | header)))
    key = nodule.adopt(worksheet, Mask.of(phantom.mask(solid(9)[0])))
    nodule.describe(worksheet, key, type="solid", lobe="LUL")
    nodule.set_setting(worksheet, setting)
    nodule.describe_exam(worksheet, family_history=False, emphysema=False)
    return worksheet


def without_header(worksheet):
    bare = nodule.ScanWorksheet(replace(worksheet.scan, dicom=None))
    copy_worksheet(worksheet, bare)
    return bare


def test_the_header_gives_what_the_reader_has_not_and_signing_keeps_it(tmp_path):
    worksheet = sheet_of(tmp_path, "bts")
    assert (worksheet.assessment().inputs.age_years, worksheet.assessment().inputs.sex) == (66, "female")
    assert worksheet.exam().inputs.age_years is None
    nodule.describe_exam(worksheet, sex="male")
    nodule.sign(worksheet, "Ann")
    signed = without_header(worksheet).assessment()
    assert signed.signature and (signed.inputs.age_years, signed.inputs.sex) == (66, "male")
    assert signed.conclusions.nodules["Nodule_1"].brock_percent


def test_an_exam_that_was_signed_without_them_does_not_gain_them(tmp_path):
    worksheet = sheet_of(tmp_path, "bts")
    bare, reopened = without_header(worksheet), nodule.ScanWorksheet(worksheet.scan)
    nodule.sign(bare, "Ann")
    copy_worksheet(bare, reopened)
    assessment = reopened.assessment()
    assert (
        assessment.signature
        and assessment.inputs.age_years is None
        and assessment.conclusions == bare.assessment().conclusions
    )


@pytest.mark.parametrize("setting", ["screening", "incidental", "bts"])
def test_a_child_gets_no_proposal_unless_the_reader_gives_an_adults_age(tmp_path, setting):
    worksheet = sheet_of(tmp_path, setting, PatientBirthDate="20140101")
    assessment = worksheet.assessment()
    assert (
        not (assessment.conclusions.category or assessment.conclusions.recommendation)
        and assessment.advice.needs_reader
    )
    assert "under 18" in " ".join(assessment.conclusions.impression)
    if setting == "screening":
        with pytest.raises(InputError, match="for adults"):
            nodule.sign(worksheet, "Ann")
    nodule.describe_exam(worksheet, age_years=60)
    assert worksheet.assessment().advice.proposed
