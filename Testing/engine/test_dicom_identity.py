"""Every export is filed under its CT's patient and study, whatever the CT's header spells wrongly or lacks."""

import numpy as np
import pydicom
import pytest
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from ctassist import read_scan
from ctassist.cli import main
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.dicom.seg import write_seg
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import ct_images, write_enhanced, write_images, write_series
from support.scans import CENTRE, lung, solid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

CLICK = ["--click", *map(str, CENTRE)]
TEXTS = ("PatientName", "PatientID", "ReferringPhysicianName", "StudyDescription")
ILLEGIBLE = {
    "Windows-1251": (None, "Иванов^Иван\N{HORIZONTAL ELLIPSIS}".encode("cp1251")),
    "EUC-KR": (None, "시험^환자".encode("euc_kr")),
    "Shift-JIS with a backslash": (None, "能代^表子".encode("shift_jis")),
    "UTF-8 that ends in a Latin-1 space": (None, "Hoà^Hà".encode()),
    "Latin-1 declared as UTF-8": ("ISO_IR 192", "Müller^Zoë".encode("latin-1")),
    "an unknown name": ("WINDOWS_1250", "Dvořák^Šárka".encode("cp1250")),
    "no escape sequences": (["", "ISO 2022 IR 149"], "시험^환자".encode("euc_kr")),
}
LEGIBLE = {
    "ISO_IR 144": ("ISO_IR 144", "Иванов^Пётр", "iso8859_5"),
    "GB18030": ("GB18030", "王^小东", "gb18030"),
    "ISO 2022": (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "iso2022_jp"),
}


@pytest.fixture(scope="module")
def phantom():
    return lung(20, (2, 1, 1)).scan(solid(8))


def spelled(folder, phantom, declared, raw, multi_frame=False):
    """Writes a series whose texts have these bytes."""
    files = [write_enhanced(folder, phantom, range(10))] if multi_frame else write_series(folder, phantom).iterdir()
    raw += b" " * (len(raw) % 2)
    for file in files:
        data = pydicom.dcmread(file)
        del data.SpecificCharacterSet
        if declared:
            data.SpecificCharacterSet = declared
        data.update(dict.fromkeys(TEXTS, "#" * len(raw)))
        data.save_as(file)
        file.write_bytes(file.read_bytes().replace(b"#" * len(raw), raw))
    return str(folder)


def spelling(path):
    data = pydicom.dcmread(path)
    return data.get("SpecificCharacterSet"), {data.get_item(keyword).value.rstrip(b" ") for keyword in TEXTS}


def organ(name):
    return [Segment(name, (1, 0, 0), Terminology(), Mask.of(np.ones((2, 3, 3))), Algorithm.AUTOMATIC)]


def export_all(ct, out, *options):
    """Writes every kind of object, with a signature and a structure whose letters no one code page has."""
    assert main(["nodule", ct, *CLICK, "-o", str(out)]) == 0
    assert main(["report", ct, str(out), *options]) == 0
    assert main(["upscale", ct, "--scale", "2", "-o", str(out / "finer")]) == 0
    write_structure_set(out / "new.dcm", read_scan(ct), organ("Nerv ü 한"), "Title")
    write_structure_set(out / "extended.dcm", read_scan(ct), organ("Nerv Ж"), "Title", out / "new.dcm")
    write_seg(out / "organs.dcm", read_scan(ct), organ("Nerv ü 한"), "Title")
    return sorted(out.rglob("*.dcm"))


@pytest.mark.parametrize("case", ILLEGIBLE)
def test_text_that_is_not_in_its_declared_character_set_keeps_its_bytes(phantom, tmp_path, dcmqi, case):
    declared, raw = ILLEGIBLE[case]
    ct = spelled(tmp_path / "ct", phantom, declared, raw, multi_frame=case == "EUC-KR")
    files = export_all(ct, tmp_path / "out", "--reviewed-by", "Jürgen Жуков")
    assert {pydicom.dcmread(file).Modality for file in files} == {"CT", "OT", "RTSTRUCT", "SEG", "SR"}
    assert [spelling(file) for file in files] == [(declared, {raw})] * len(files)
    report, extended = (pydicom.dcmread(tmp_path / "out" / name) for name in ("sr.dcm", "extended.dcm"))
    in_utf_8 = declared == "ISO_IR 192"
    assert report.VerifyingObserverSequence[0].VerifyingObserverName == (
        "Жуков^Jürgen" if in_utf_8 else "Zhukov^Jurgen"
    )
    assert [roi.ROIName for roi in extended.StructureSetROISequence] == (
        ["Nerv ü 한", "Nerv Ж"] if in_utf_8 else ["Nerv u Han", "Nerv Zh"]
    )
    assert len(dcmqi.groups(tmp_path / "out/sr.dcm")) == 1


@pytest.mark.parametrize("case", LEGIBLE)
def test_a_declared_name_changes_to_utf_8_only_where_our_own_text_needs_it(phantom, tmp_path, validator, case):
    declared, name, encoding = LEGIBLE[case]
    ct = spelled(tmp_path / "ct", phantom, declared, name.encode(encoding))
    out = tmp_path / "out"
    files = export_all(ct, out, "--reviewed-by", "Jürgen 한")
    assert {str(pydicom.dcmread(file)[keyword].value) for file in files for keyword in TEXTS} == {name}
    assert spelling(out / "seg.dcm") == spelling(out / "finer/00001.dcm") == (declared, {name.encode(encoding)})
    assert spelling(out / "sr.dcm") == ("ISO_IR 192", {name.encode()})
    assert [validator(out / file) for file in ("sr.dcm", "organs.dcm", "key-image-001.dcm")] == [set()] * 3


def without(folder, phantom, *keywords, in_file_meta=False):
    images = ct_images(phantom)
    write_images(folder, images)
    for file in folder.iterdir():
        data = pydicom.dcmread(file)
        for keyword in keywords:
            del data[keyword]
        if not in_file_meta:
            del data.file_meta.MediaStorageSOPInstanceUID
        data.save_as(file)
    return str(folder)


def uids(files, keyword):
    return {pydicom.dcmread(file).get(keyword) for file in files} - {None}


@pytest.mark.parametrize("more", [(), ("SOPInstanceUID",)])
def test_a_series_without_uids_gets_one_study_of_its_own(phantom, tmp_path, validator, capsys, more):
    keywords, studies = ("SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID", *more), []
    for name, scan in (("a", phantom), ("b", lung(20, (2, 1, 1)).scan(solid(9)))):
        ct, out = without(tmp_path / name, scan, *keywords), tmp_path / f"{name}-out"
        assert main(["nodule", ct, *CLICK, "-o", str(out)]) == 0
        assert "No DICOM SEG or report" in "".join(capsys.readouterr())
        assert main(["report", ct, str(out), "--comment", "Again"]) == 0
        assert main(["upscale", ct, "--scale", "2", "-o", str(out / "finer")]) == 0
        files = sorted(out.rglob("*.dcm"))
        assert uids(files, "Modality") == {"CT", "OT"} and len(uids(files, "FrameOfReferenceUID")) == 1
        assert validator(files[0]) == validator(files[-1]) == set()
        studies += uids(files, "StudyInstanceUID")
    assert len(studies) == len(set(studies)) == 2


def test_an_instance_uid_in_the_files_own_header_is_referred_to(phantom, tmp_path):
    ct = without(tmp_path / "ct", phantom, "SOPInstanceUID", in_file_meta=True)
    stated = {pydicom.dcmread(file).file_meta.MediaStorageSOPInstanceUID for file in (tmp_path / "ct").iterdir()}
    for file in export_all(ct, tmp_path / "out"):
        data = pydicom.dcmread(file)
        referred = {e.value for e in data.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
        assert data.Modality == "OT" or referred & stated


@pytest.mark.parametrize("uid", ["1.2.3", "1.02.3", "anonymous", "1." + "2" * 70])
def test_repeated_and_invalid_uids_are_copied_as_they_are(phantom, tmp_path, uid):
    for file in write_series(tmp_path / "ct", phantom).iterdir():
        data = pydicom.dcmread(file)
        for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"):
            data[keyword] = RawDataElement(Tag(keyword), None, len(uid), uid.encode() + b"\0" * (len(uid) % 2), 0, 1, 1)
        data.save_as(file)
    files = export_all(str(tmp_path / "ct"), tmp_path / "out")
    assert uids(files, "StudyInstanceUID") == {uid} and len(uids(files, "Modality")) == 5
