"""An exam comes back from its SEG and report, as an archive returns them."""

import csv
import json
import random
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy import ndimage

import ctassist
from ctassist import nodule, read_scan
from ctassist.cli import main
from ctassist.errors import InputError
from ctassist.io.dicom.content import value
from ctassist.io.dicom.read import reopen
from ctassist.nodule.export.read_folder import read_with_its_ct
from ctassist.nodule.export.report_record import report_record
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.review.candidates import CandidateRecord, SearchRecord
from ctassist.nodule.review.copying import copy_worksheet
from ctassist.nodule.review.editing import key_of, place_axis
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.stack import own_slices
from support import rounds
from support.archives import SYNTAXES, archive, as_dicom, edit, item_of, skip_pictures, stored
from support.candidates import propose
from support.dicom import predecessors, sheared, uids_of
from support.scans import lung, solid

pytestmark = pytest.mark.usefixtures("whole_lungs")
SLAB = range(27, 45)
"""The slices that hold the nodules of `support.rounds`."""


@pytest.fixture(autouse=True)
def without_networks(monkeypatch):
    rounds.skip_networks(monkeypatch)
    skip_pictures(monkeypatch)


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return as_dicom(tmp_path_factory.mktemp("ct"), lung(24, (2, 1, 1)).scan(solid(9)))


def ball(scan):
    return Mask.of(scan.hu > -400)


def read(scan, name="Ann", **annotations):
    worksheet = nodule.ScanWorksheet(scan)
    nodule.describe(worksheet, nodule.adopt(worksheet, ball(scan)), type="solid", **annotations)
    nodule.set_setting(worksheet, "screening")
    if name:
        nodule.sign(worksheet, name)
    return worksheet


def amended(worksheet, name, category="4X"):
    copy = nodule.ScanWorksheet(worksheet.scan)
    copy_worksheet(worksheet, copy)
    nodule.describe(copy, "Nodule_1", category=category)
    if name:
        nodule.sign(copy, name)
    return copy


def refusal(scan, files):
    with pytest.raises(InputError) as raised:
        nodule.restore_results(scan, files)
    return raised.value


def assert_same(one, other):
    masks = [{key: mask.indices.tolist() for key, mask in worksheet.masks().items()} for worksheet in (one, other)]
    assert masks[0] == masks[1] and other.remarks == []
    assert report_record(one) == report_record(other)
    assert nodule_rows(one.assessment()) == nodule_rows(other.assessment())
    assert nodule.findings_text(one.assessment()) == nodule.findings_text(other.assessment())


def random_exam(rng, folder, form):
    """Has random blobs, descriptions, decisions and signatures, on a series in a random orientation."""
    turned = np.diag([rng.choice((1, -1)) for _ in range(3)])
    grid = Grid((14, rng.choice((21, 24)), 27), np.array([3.0, -20, 7]), np.diag([1.5, 0.7, 0.9])[:, ::-1] @ turned)
    noise = ndimage.gaussian_filter(np.random.default_rng(rng.randrange(99)).standard_normal(grid.shape), 1.5)
    hu = np.where(noise > np.quantile(noise, 0.95), 30, -850).astype(np.int16)
    slices = [0, 1, 2, 3, 4, 5, 7, 9, 11, 13] if "uneven" in form else None
    scan = as_dicom(folder, Scan(hu, sheared(grid, grid.origin_mm) if "tilted" in form else grid), slices=slices)
    worksheet = nodule.ScanWorksheet(own_slices(reopen(scan.dicom)) if "own" in form else scan)
    pieces, count = ndimage.label(worksheet.scan.hu > -400)
    for piece in rng.sample(range(1, count + 1), min(count, 3 if form else rng.randrange(4))):
        key = nodule.adopt(worksheet, Mask.of(pieces == piece))
        comment = rng.choice(["", 'Größer? "x"\\y\n2', "结节 " * 30])
        nodule.describe(worksheet, key, type=rng.choice(list(TYPES)), comment=comment, spiculated=rng.random() < 0.5)
        nodule.describe(worksheet, key, category=rng.choice(["2", "3", "4B"]), benign=rng.choice([[], ["fat"]]))
        axis = worksheet.finding(key).nodule.long_axis
        if rng.random() < 0.5:
            place_axis(worksheet, key, "long", [np.add(axis.start_mm, 0.4), axis.end_mm])
    if len(worksheet.records()) > 1:
        worksheet.remove(rng.choice(list(worksheet.records())))
    corner = tuple(worksheet.scan.grid.origin_mm.tolist())
    worksheet.store_search(SearchRecord("w 1", 0.5, (), (CandidateRecord(1, corner, (0.0, 0.0, 0.0), 0.7, 5.0, True),)))
    nodule.set_setting(worksheet, rng.choice([None, "screening", "incidental", "bts"]))
    nodule.describe_exam(worksheet, age_years=rng.randrange(40, 80), category="4A", significant_finding="Aneurysm")
    for name in rng.sample(["Dr Zoë van Müller, MD", "山田 太郎"], rng.randrange(3)):
        nodule.sign(worksheet, name, "Général")
    if rng.random() < 0.3:
        nodule.describe_exam(worksheet, recommendation="Ask")
    return scan, worksheet


@pytest.mark.parametrize(("seed", "form"), list(enumerate([*[""] * 6, "tilted", "uneven", "own tilted", "own uneven"])))
def test_any_exam_comes_back_as_it_was(tmp_path, seed, form):
    rng = random.Random(seed)
    scan, worksheet = random_exam(rng, tmp_path / "ct", form)
    files = archive(worksheet, tmp_path / "pacs", rng.choice(SYNTAXES))
    assert_same(worksheet, nodule.restore_results(scan, [*scan.dicom.files, *files]))


@pytest.mark.skipif(not shutil.which("dcmconv"), reason="needs the Debian package dcmtk")
def test_it_stays_valid_and_signed_through_dcmtk(ct, tmp_path, validator, dcmqi):
    worksheet = read(ct, "Zoë", comment="Größer")
    nodule.write_results(tmp_path / "results", worksheet)
    (tmp_path / "pacs").mkdir()
    for name in ("seg.dcm", "sr.dcm"):
        assert validator(tmp_path / "results" / name) == set()
        subprocess.run(
            ["dcmconv", "+ti", "+g", "-e", tmp_path / "results" / name, tmp_path / "pacs" / name], check=True
        )
    assert subprocess.run(["dsrdump", tmp_path / "pacs/sr.dcm"], capture_output=True).returncode == 0
    assert len(dcmqi.groups(tmp_path / "pacs/sr.dcm")) == 1
    assert_same(worksheet, nodule.read_results(tmp_path / "pacs", ct))


def test_an_archive_may_change_the_character_set(ct, tmp_path):
    def to_latin_1(data):
        data.decode()
        item_of(data, "121106").TextValue = "?? 5 mm"
        data.SpecificCharacterSet = "ISO_IR 100"

    worksheet = read(ct, "Zoë", comment="结节 5 mm")
    seg, report = archive(worksheet, tmp_path / "pacs")
    edit(report, to_latin_1)
    assert_same(worksheet, nodule.restore_results(ct, [seg, report]))


def test_an_archive_may_give_them_new_uids(ct, tmp_path):
    worksheets = [read(ct)]
    worksheets.append(amended(worksheets[0], "Bo"))
    files = [file for worksheet in worksheets for file in archive(worksheet, tmp_path / "pacs")]
    for number, file in enumerate(files):
        edit(file, lambda data, uid=f"1.2.{number}": setattr(data, "SOPInstanceUID", uid))
    assert_same(worksheets[1], nodule.restore_results(ct, files))


def move_a_pixel(data):
    """The volume, and with it most figures, stay."""
    pixels = data.pixel_array
    row = pixels[len(pixels) // 2, pixels.shape[1] // 2]
    row[np.flatnonzero(row)[0]], row[np.flatnonzero(row)[-1] + 1] = 0, 1
    data.PixelData = pydicom.pixels.pack_bits(pixels)


def set_text(code, old, new):
    return lambda data: setattr(item_of(data, code), "TextValue", item_of(data, code).TextValue.replace(old, new))


CHANGES = {
    "pixel": (0, move_a_pixel),
    "label": (0, lambda data: setattr(data.SegmentSequence[0], "SegmentLabel", "Scar")),
    "impression": (1, set_text("121073", "4A", "2")),
    "comment": (1, set_text("121106", "ö", "ü")),
    "figure": (1, lambda data: setattr(item_of(data, "103339001").MeasuredValueSequence[0], "NumericValue", 5)),
    "reader": (1, lambda data: setattr(data.VerifyingObserverSequence[0], "VerifyingObserverName", "Other^Bo")),
    "flag": (1, lambda data: setattr(data, "VerificationFlag", "UNVERIFIED")),
    "record": (1, set_text("record", '"4A"', '"2"')),
    "no record": (1, lambda data: item_of(data, "C0034375").ContentSequence.pop()),
}


@pytest.mark.parametrize("what", CHANGES)
def test_what_was_changed_elsewhere_is_a_draft(ct, tmp_path, what):
    files = archive(read(ct, comment="Größer"), tmp_path / "pacs")
    copies = [shutil.copy(file, tmp_path) for file in files]
    edit(files[CHANGES[what][0]], CHANGES[what][1])
    worksheet = nodule.restore_results(ct, files)
    assessment = worksheet.assessment()
    assert (
        assessment.signature is None
        and len(assessment.entries) == 1
        and "changed in another program" in worksheet.remarks[0]
    )
    assert [each.conclusions.category for each in assessment.superseded] == ([] if "record" in what else ["4A"])
    assert nodule.restore_results(ct, [*files, *copies]).assessment().signature.name == "Ann"


def test_a_draft_that_another_program_has_verified_is_a_draft(ct, tmp_path):
    verifiers = pydicom.dcmread(archive(read(ct), tmp_path / "signed")[1]).VerifyingObserverSequence
    seg, report = archive(read(ct, None), tmp_path / "pacs")
    edit(report, lambda data: data.update({"VerificationFlag": "VERIFIED", "VerifyingObserverSequence": verifiers}))
    assert nodule.restore_results(ct, [seg, report]).assessment().signature is None


def test_other_voxels_under_the_same_uids_end_the_signature(ct, tmp_path):
    worksheet = nodule.restore_results(replace(ct, hu=ct.hu + 1), archive(read(ct), tmp_path / "pacs"))
    assert worksheet.assessment().signature is None and "do not measure" in worksheet.remarks[0]


def test_the_last_amendment_holds_and_anything_unclear_is_refused(ct, tmp_path):
    first = read(ct)
    second, rival = amended(first, "Bo"), amended(first, "Di", "4B")
    third = amended(second, "Cy", "3")
    worksheets = first, second, third, rival, amended(third, None), read(ct, None)
    one, two, three, other, draft, early = (archive(each, tmp_path / str(k)) for k, each in enumerate(worksheets))

    def opened(*versions):
        worksheet = nodule.restore_results(ct, [file for files in versions for file in files])
        signature = worksheet.assessment().signature
        return signature and signature.name, " ".join(worksheet.remarks)

    assert opened(three, one, two) == opened(one, three) == opened(three) == ("Cy", "")
    assert opened(draft, three)[0] == "Cy" and "later draft" in opened(draft, three)[1]
    assert opened(early, one)[0] == "Ann" and opened(draft) == (None, "")
    fork = refusal(ct, [*one, *three, *other])
    assert fork.kind == "forked_reports" and "version 2" in str(fork) and "version 3" in str(fork)
    assert opened(one, two[1:]) == ("Bo", "")  # The masks are the same.
    edit(one[0], move_a_pixel)
    assert "needs its SEG, series 310" in str(refusal(ct, [*one, two[1]]))
    for files in ([*one, two[0]], [*one, *draft], [*early, one[0]]):
        assert refusal(ct, files).kind == "missing_report"
    assert (refusal(ct, one[:1]).kind, refusal(ct, ct.dicom.files).kind) == ("only_a_seg", "no_dicom_results")


def test_results_open_only_on_the_whole_of_their_series(ct, tmp_path):
    files = archive(read(ct), tmp_path / "pacs")
    error = refusal(as_dicom(tmp_path / "copy", ct), files)
    assert error.kind == "report_of_other_series" and files[1].name in str(error)
    (tmp_path / "part").mkdir()
    for file in ct.dicom.files[1:]:
        shutil.copy(file, tmp_path / "part")
    assert refusal(read_scan(tmp_path / "part"), files).kind == "other_slices"
    assert refusal(replace(ct, dicom=None), files).kind == "restore_needs_dicom"


@pytest.mark.parametrize("names", [("seg.dcm", "sr.dcm"), ("sr.dcm", "seg.dcm"), ("a/IM1", "b/c/IM1")])
def test_the_command_makes_a_results_folder_of_the_two_files_and_loses_neither(ct, tmp_path, names, capsys):
    worksheet, folder = read(ct), tmp_path / "results"
    files = archive(worksheet, tmp_path / "pacs")
    for file, name in zip(files, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / name)
    command = ["report", str(ct.dicom.files[0].parent), str(folder)]
    assert main(command) == 0 and "Reviewed by Ann" in capsys.readouterr().out
    assert_same(worksheet, nodule.read_results(folder, ct))
    assert {file.read_bytes() for file in files} <= {path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert main([*command, "--category", "4X", "--reviewed-by", "Bo"]) == 0
    assert predecessors(pydicom.dcmread(folder / "sr.dcm")) == [uids_of(pydicom.dcmread(files[1]))]


def test_a_results_folder_tells_of_a_signed_report_that_was_put_into_it(ct, tmp_path):
    worksheet = read(ct)
    nodule.write_results(tmp_path / "results", worksheet)
    archive(amended(worksheet, "Bo"), tmp_path / "results")
    assert "version 2" in nodule.read_results(tmp_path / "results", ct).remarks[0]


def test_a_new_exam_may_start_beside_another_cts_report(ct, tmp_path):
    archive(read(as_dicom(tmp_path / "other", ct)), tmp_path / "pacs")
    command = ["report", str(ct.dicom.files[0].parent), str(tmp_path / "pacs")]
    assert (main(command), main([*command, "--no-nodules"])) == (1, 0)


def test_a_new_draft_never_hides_a_signed_report_and_adding_amends_it(ct, tmp_path, monkeypatch, capsys):
    propose(monkeypatch, [])
    _, report = archive(read(ct, comment="Mine"), tmp_path / "pacs")
    edit(report, lambda data: setattr(data, "CompletionFlag", "PARTIAL"))
    command = ["nodule", str(ct.dicom.files[0].parent), "--find", "-o", str(tmp_path / "pacs")]
    assert main([*command, "--overwrite"]) == 1 and "signed results" in capsys.readouterr().err
    assert main([*command, "--add"]) == 0 and "changed in another program" in capsys.readouterr().out
    assessment = read_with_its_ct(tmp_path / "pacs").assessment()
    assert (assessment.superseded[0].name, assessment.entries[0].annotations.comment) == ("Ann", "Mine")


@pytest.mark.parametrize("place", ["ct0", "results/prior"])
def test_searching_both_scans_leaves_the_priors_signed_report_in_force(tmp_path, monkeypatch, place):
    propose(monkeypatch, [])
    then, now = (as_dicom(tmp_path / f"ct{day}", rounds.scan_with(day, A=9), day, SLAB) for day in (0, 91))
    (tmp_path / "results").mkdir()
    archive(rounds.exam(then), tmp_path / place)
    ct, results, prior = str(tmp_path / "ct91"), tmp_path / "results", ["--prior", str(tmp_path / "ct0")]
    assert main(["nodule", ct, "--find", *prior, "-o", str(results)]) == 0
    assert main(["report", ct, str(results), *prior]) == 0
    assert nodule.read_results(results, now).exam().comparison.nodules["Nodule_1"].now.category == "4A"


def test_a_mistyped_folder_does_not_pass_for_a_normal_study_after_a_normal_prior(tmp_path, capsys):
    then, _ = (as_dicom(tmp_path / f"ct{day}", rounds.scan_with(day, A=9), day, SLAB) for day in (0, 365))
    prior = nodule.ScanWorksheet(then)
    nodule.set_setting(prior, "screening")
    nodule.sign(prior, "Ann")
    archive(prior, tmp_path / "ct0")
    command = ["report", str(tmp_path / "ct365"), str(tmp_path / "typo"), "--prior", str(tmp_path / "ct0")]
    assert main([*command, "--reviewed-by", "Bo"]) == 1 and "--no-nodules" in capsys.readouterr().err
    assert main([*command, "--no-nodules", "--reviewed-by", "Bo"]) == 0 and "category 1" in capsys.readouterr().out


def test_the_record_names_no_patient_or_path_and_a_shared_copy_has_none_of_it(ct, tmp_path):
    folder = tmp_path / "pacs"
    text = value(pydicom.dcmread(archive(read(ct, "Zed"), folder)[1]), "record")
    assert json.loads(text)["review"]["name"] == "Zed"
    assert not [word for word in ("P1", "M\\u00fcller", str(tmp_path.parent), "data:") if word in text]
    nodule.write_results(folder, nodule.read_results(folder, ct))
    ctassist.share_results(folder, tmp_path / "copy")
    copied = {path.suffix: path.read_bytes() for path in (tmp_path / "copy").iterdir()}
    assert copied.keys() == {".txt", ".csv", ".nrrd"} and b"Zed" not in copied[".csv"]


def test_each_years_prior_comes_only_from_the_archive(tmp_path, capsys):
    """One nodule grows slowly, one resolves and one is new. The other worksheets never leave the memory."""
    years = [(0, {"A": 8, "B": 6}), (365, {"A": 8, "B": 6}), (730, {"A": 9.2}), (1095, {"A": 10.2, "C": 7})]
    kept = None
    for year, (day, sizes) in enumerate(years):
        scan = as_dicom(tmp_path / f"ct{year}", rounds.scan_with(year, **sizes), day, SLAB)
        folder, places = tmp_path / f"results{year}", "".join(sizes)[::-1] if year else "AB"
        kept = rounds.exam(scan, places, kept, sign=False)
        own = ["--nodule", "1", "--category", "4A"] if kept.assessment().without_category else []
        if own:
            nodule.describe(kept, key_of(kept, 1), category="4A")
        nodule.sign(kept, "Ann")
        nodule.write_results(folder, rounds.exam(scan, places, sign=False))
        command, prior = ["report", str(tmp_path / f"ct{year}"), str(folder)], str(tmp_path / f"pacs{year - 1}")
        if year == 1:
            assert main([*command, "--prior-results", prior]) == 1 and "--prior" in capsys.readouterr().err
            assert main([*command, "--prior", str(tmp_path / "ct0"), "--prior-results", prior]) == 0
        elif year:
            shutil.copytree(tmp_path / f"ct{year - 1}", f"{prior}/images")
            assert main([*command, "--prior" if year == 2 else "--prior-results", prior]) == 0
        confirm = ["--prior-results", prior, "--confirm"] if year else []
        assert main([*command, *confirm, *own, "--reviewed-by", "Ann"]) == 0
        (tmp_path / f"pacs{year}").mkdir()
        files = [stored(path, tmp_path / f"pacs{year}") for path in folder.glob("s*.dcm")]
        with (folder / "nodules.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        shutil.rmtree(folder)
        assessment = nodule.restore_results(scan, files).assessment()
        assert assessment.conclusions.impression == kept.assessment().conclusions.impression
        assert [assessment.timeline(each).rounds for each in assessment.entries] == [
            kept.assessment().timeline(each).rounds for each in kept.assessment().entries
        ]
    assert [(row["name"], row["rounds"], row["category"]) for row in rows] == [
        ("Nodule 1", "4", "4B"),
        ("Nodule 3", "", "4A"),
    ]


def test_an_amendment_that_reaches_the_priors_folder_is_noticed(tmp_path):
    then, now = (as_dicom(tmp_path / f"ct{day}", rounds.scan_with(day, A=9), day, SLAB) for day in (0, 91))
    prior = rounds.exam(then)
    archive(prior, tmp_path / "ct0")
    nodule.write_results(tmp_path / "results", rounds.exam(now, prior=nodule.read_results(tmp_path / "ct0", then)))
    archive(amended(prior, "Bo"), tmp_path / "ct0")
    assert main(["report", str(tmp_path / "ct91"), str(tmp_path / "results")]) == 0
    assert nodule.read_results(tmp_path / "results", now).assessment().grounds_changed
    signed = nodule.restore_results(now, (tmp_path / "results").glob("*.dcm")).assessment()
    assert (signed.conclusions.category, signed.grounds_changed) == ("3", False)


def test_a_prior_may_be_zipped_or_lie_in_the_subfolder_and_gives_its_pictures_back(tmp_path):
    then, now = (as_dicom(tmp_path / f"ct{day}", rounds.scan_with(day, A=9), day, SLAB) for day in (0, 91))
    prior, results = rounds.exam(then), tmp_path / "results"
    nodule.write_results(results, rounds.exam(now, sign=False))
    archive(prior, results / "prior")
    zipped = shutil.make_archive(tmp_path / "pacs", "zip", results / "prior")
    command = ["report", str(tmp_path / "ct91"), str(results)]
    for options in ([], ["--prior-results", zipped]):
        assert main([*command, "--prior", str(tmp_path / "ct0"), *options]) == 0
        assert nodule.read_results(results, now).exam().comparison.nodules["Nodule_1"].now.category == "4A"
    assert main([*command, "--confirm", "--reviewed-by", "Ann"]) == 0
    worksheet = nodule.restore_results(now, results.iterdir())
    assert not worksheet.assessment().follow_up.links[0].picture
    worksheet.store_prior(prior)
    assert worksheet.assessment().signature and worksheet.assessment().follow_up.links[0].picture
