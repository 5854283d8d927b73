"""A zip archive is read as the folder that it would unpack to, without being unpacked."""

import io
import pickle
import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from ctassist import InputError, read_scan
from ctassist.cli import main
from ctassist.io import zips
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.io.label_maps import read_segments
from ctassist.io.tree import find_scans
from support.dicom import write_enhanced, write_series
from support.scans import CENTRE, lung, solid
from support.tables import read_csv

CLICK = ",".join(map(str, CENTRE))


@pytest.fixture(scope="module")
def scan():
    return lung(30, (2, 1, 1)).scan(solid(10))


@pytest.fixture(autouse=True)
def temporary(tmp_path_factory, monkeypatch):
    """Every test also shows that nothing stays in the temporary folder."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size > 1000]


def pack(folder, method=zipfile.ZIP_DEFLATED, name=lambda path: path.as_posix(), suffix=".zip"):
    """Replaces a folder by an archive of what it holds."""
    with zipfile.ZipFile(folder.with_suffix(suffix), "w", method) as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.writestr(name(path.relative_to(folder)), path.read_bytes())
    shutil.rmtree(folder)
    return folder.with_suffix(suffix)


def kind_of_refusal(source):
    with pytest.raises(InputError) as refusal:
        read_scan(source)
    return refusal.value.kind


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": zipfile.ZIP_STORED, "suffix": ".ZIP"},
        {"method": zipfile.ZIP_BZIP2},
        {"name": lambda path: "\\".join(("Müller 肺", *path.parts))},
        {"name": lambda path: f"/../{path.name}"},
        {"name": lambda path: "1.dcm"},
    ],
    ids=["deflated", "stored", "bzip2", "backslashes", "leading outside", "one name"],
)
def test_a_zipped_series_is_the_same_scan(scan, tmp_path, options):
    write_series(tmp_path / "ct" / "study" / "series", scan, PatientID="7")
    (tmp_path / "ct" / "LICENSE").write_text("Free for all. " * 20)
    archive = pack(tmp_path / "ct", **options)
    found = pickle.loads(pickle.dumps(read_scan(str(archive))))
    assert np.array_equal(found.hu, scan.hu) and StudyInfo.of(found).patient_id == "7"
    assert np.array_equal(read_scan(str(found.dicom.files[3])).hu, scan.hu)
    assert np.array_equal(read_scan(tmp_path).hu, scan.hu)
    assert list(tmp_path.iterdir()) == [archive]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_a_large_file_is_unpacked_once_and_under_no_name(scan, tmp_path, temporary, monkeypatch, syntax):
    (tmp_path / "ct").mkdir()
    write_enhanced(tmp_path / "ct" / "ct.dcm", scan, range(len(scan.hu)), syntax)
    made = []
    monkeypatch.setattr(zips, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda make=tempfile.TemporaryFile: made.append(make()) or made[-1])
    assert np.array_equal(read_scan(pack(tmp_path / "ct")).hu, scan.hu)
    assert len(made) == 1 and not any(temporary.iterdir())


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.hdr", "ct.nrrd", "ct.nhdr", "ct.mha", "ct.mhd"])
def test_a_zipped_image_file_is_found_beside_its_mask(scan, tmp_path, name):
    (tmp_path / "case").mkdir()
    sitk.WriteImage(scan.to_sitk(), tmp_path / "case" / name, useCompression=True)
    sitk.WriteImage(scan.to_sitk() > -300, tmp_path / "case" / "a.nrrd")
    archive = pack(tmp_path / "case")
    for source in (archive, archive / name):
        assert np.array_equal(read_scan(source).hu, scan.hu)
    assert read_segments(archive / "a.nrrd")[0].mask.count == (scan.hu > -300).sum()


def test_several_scans_in_an_archive_are_never_guessed_between(scan, tmp_path):
    for number in (1, 2):
        pack(write_series(tmp_path / "study" / str(number), scan, range(number + 3), SeriesNumber=number))
        (tmp_path / "images").mkdir(exist_ok=True)
        sitk.WriteImage(scan.to_sitk(), tmp_path / "images" / f"{number}.nrrd")
    study = pack(tmp_path / "study")
    assert (kind_of_refusal(study), kind_of_refusal(pack(tmp_path / "images"))) == ("several_series", "several_images")
    assert len(read_scan(study, series=2).hu) == len(read_scan(study / "2.zip").hu) == 5
    assert kind_of_refusal(study / "3.zip") == "not_found"


def test_an_archive_beside_a_scan_is_not_opened(scan, tmp_path):
    write_series(tmp_path, scan)
    (tmp_path / "download.zip").write_bytes(b"PK")
    assert np.array_equal(read_scan(tmp_path).hu, scan.hu)


def test_a_changed_archive_is_read_anew(scan, tmp_path):
    for count in (4, 6):
        assert len(read_scan(pack(write_series(tmp_path / "ct", scan, range(count)))).hu) == count


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damage_in_an_archive_never_gives_another_scan(scan, tmp_path, method):
    sound = pack(write_series(tmp_path / "ct", scan, range(4)), method).read_bytes()
    (tmp_path / "cut.zip").write_bytes(sound[:-200])
    assert kind_of_refusal(tmp_path / "cut.zip") == "zip_damaged"
    rng, refused = np.random.default_rng(0), 0
    for place in (*rng.integers(len(sound), size=30), *range(len(sound) - 260, len(sound))):
        path = tmp_path / f"{place}.zip"
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << rng.integers(8)]) + sound[place + 1 :])
        try:
            assert np.array_equal(read_scan(path).hu, scan.hu[:4]), place
        except InputError:
            refused += 1
    assert refused > 30


def test_what_cannot_be_unpacked_is_named(scan, tmp_path):
    sound = pack(write_series(tmp_path / "ct", scan, range(2))).read_bytes()
    entry = sound.index(b"PK\x01\x02")
    for offset, value, kind in [(8, 1, "zip_locked"), (10, 9, "zip_method")]:
        (tmp_path / f"{kind}.zip").write_bytes(sound[: entry + offset] + bytes([value]) + sound[entry + offset + 1 :])
        assert kind_of_refusal(tmp_path / f"{kind}.zip") == kind
    (tmp_path / "ct.tar.gz").write_bytes(bytes(200))
    assert kind_of_refusal(tmp_path / "ct.tar.gz") == "archive"


def test_the_limits_hold_for_all_archives_inside_together(scan, tmp_path, monkeypatch):
    content = pack(write_series(tmp_path / "1", scan, range(4))).read_bytes()
    for level in (2, 3, 4):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name in ("a.zip", "b.zip"):
                archive.writestr(name, content)
        (tmp_path / f"{level}.zip").write_bytes(content := buffer.getvalue())
    assert np.array_equal(read_scan(tmp_path / "3.zip").hu, scan.hu[:4])
    assert kind_of_refusal(tmp_path / "4.zip") == "zip_too_deep"
    for limit, value in (("MAX_FILES", 9), ("MAX_BYTES", 10 * scan.hu[0].nbytes)):
        with monkeypatch.context() as patch:
            patch.setattr(zips, limit, value)
            read_scan(tmp_path / "1.zip")
            assert kind_of_refusal(tmp_path / "2.zip") == "zip_too_large"


def test_a_tree_search_goes_into_archives(scan, tmp_path):
    for name in ("a", "b"):
        write_series(tmp_path / "cohort" / name, scan, range(3), PatientID=name)
    pack(tmp_path / "cohort" / "b")
    pack(tmp_path / "cohort")
    (tmp_path / "notes").mkdir()
    pack(tmp_path / "notes")
    found = [(str(s.path.relative_to(tmp_path)), s.refusal and s.refusal.kind) for s in find_scans(tmp_path)]
    assert found == [("cohort.zip/a", None), ("cohort.zip/b.zip", None), ("notes.zip", "no_series")]


def test_the_commands_take_an_archive_and_find_it_again(scan, tmp_path):
    for name, day, ct in (("now", "20210101", scan), ("before", "20200101", replace(scan, hu=scan.hu + 1))):
        pack(write_series(tmp_path / name / "s", ct, PatientID="7", StudyDate=day).parent)
    now, before, results = (str(tmp_path / name) for name in ("now.zip", "before.zip", "results"))
    assert main(["nodule", before, "--click", CLICK, "-o", f"{results}-before"]) == 0
    assert main(["nodule", now, "--click", CLICK, "-o", results]) == 0
    assert main(["report", now, results, "--prior", before, "--prior-results", f"{results}-before"]) == 0
    assert main(["report", now, results, "--comment", "Seen"]) == 0
    assert all((tmp_path / "results" / name).is_file() for name in ("seg.dcm", "sr.dcm"))
    assert "2020-01-01" in (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    for output in ("thin", "thin.nrrd"):
        assert main(["upscale", now, "--slice-mm", "1", "-o", str(tmp_path / output)]) == 0
        assert len(read_scan(tmp_path / output).hu) == 2 * len(scan.hu)


@pytest.mark.parametrize("source", ["cohort", "cohort.zip", "cohort/table.csv"])
def test_a_batch_takes_archives(scan, tmp_path, source):
    from ctassist.batch import Worklist

    cohort = tmp_path / "cohort"
    pack(write_series(cohort / "a" / "study" / "series", scan).parents[1])
    (cohort / "b").mkdir()
    sitk.WriteImage(scan.to_sitk(), cohort / "b" / "ct.nii.gz")
    pack(cohort / "b")
    (cohort / "table.csv").write_text(f"path,R,A,S\na.zip,{CLICK}\nb.zip,{CLICK}\n")
    for name in "ab":
        (cohort / f"{name}.fcsv").write_text(f"# CoordinateSystem = RAS\n1,{CLICK},0,0,0,1,1,1,0,F,,\n")
    if source == "cohort.zip":
        pack(cohort)
    assert main(["batch", "nodule", str(tmp_path / source), "-o", str(tmp_path / "out")]) == 0
    assert len({row["volume_mm3"] for row in read_csv(tmp_path / "out" / "results.csv")} - {""}) == 1
    assert [np.array_equal(case.read_scan().hu, scan.hu) for case in Worklist(tmp_path / "out").cases] == [True] * 2
