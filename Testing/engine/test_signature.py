"""A signature is final: it stores what its reader saw, and only an amendment follows it."""

import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError, nodule
from ctassist.cli import main
from ctassist.nodule.export.table import nodule_rows
from ctassist.nodule.guidelines import lung_rads
from ctassist.nodule.review.comparing import confirm_all
from ctassist.nodule.review.editing import key_of, place_axis
from ctassist.scan import Scan
from ctassist.scan.phantom import LUNG_HU, Phantom, ball, centred_grid, ellipsoid
from support import rounds
from support.rounds import PLACES, category, chest, exam, mask_at, scan_with
from support.tables import read_csv

KEY = "Nodule_1"


@pytest.fixture(autouse=True)
def no_networks(monkeypatch, tmp_path):
    rounds.skip_networks(monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pair():
    prior = exam(scan_with(0, A=7))
    return exam(scan_with(1, A=7), prior=prior, days=182), prior


def report(name, *options):
    return main(["report", f"{name}.nrrd", name, *options])


def row(name, *columns):
    first = read_csv(Path(name, "nodules.csv"))[0]
    return [first.get(column, "") for column in columns]


@pytest.fixture
def folders():
    """A stable nodule, signed as 3 in `then` and as 2 in `now`."""
    for seed, name in enumerate(("then", "now")):
        sitk.WriteImage(scan_with(seed, A=7).to_sitk(), f"{name}.nrrd")
        assert main(["nodule", f"{name}.nrrd", f"--click={','.join(map(str, PLACES['A']))}", "-o", name]) == 0
    assert report("then", "--type=solid", "--setting=screening", "--reviewed-by=Ann") == 0
    assert report("now", "--setting=screening", "--prior-results=then", "--interval=182") == 0
    assert report("now", "--confirm", "--reviewed-by=Bo") == 0
    assert row("now", "status", "exam_category", "type") == ["reviewed", "2", "solid"]


def test_undoing_an_edit_does_not_bring_the_signature_back(pair):
    worksheet, _ = pair
    outline, signed = worksheet.mask(KEY), worksheet.assessment().signature
    worksheet.store_mask(KEY, mask_at("A", 9))
    worksheet.store_mask(KEY, outline)
    assessment = worksheet.assessment()
    assert assessment.signature is None and [signature.conclusions for signature in assessment.superseded] == [
        signed.conclusions
    ]
    assert "This amends the report that Ann signed on" in nodule.findings_text(assessment)


def test_an_edit_that_changes_nothing_and_signing_again_leave_the_signature(pair):
    worksheet, prior = pair
    before = worksheet.exam()
    nodule.describe(worksheet, KEY, type="solid")
    rounds.compare(worksheet, prior, 182)
    confirm_all(worksheet)
    nodule.sign(worksheet, "Ann")
    assert worksheet.exam() == before
    nodule.sign(worksheet, "Bo")
    assert [signature.name for signature in (*worksheet.exam().superseded, worksheet.exam().signature)] == ["Ann", "Bo"]


def test_a_later_release_does_not_change_a_signed_report(monkeypatch):
    worksheet = exam(scan_with(0, A=7))
    text, rows = nodule.findings_text(worksheet.assessment()), nodule_rows(worksheet.assessment())
    nodule.write_results(Path("results"), worksheet)
    monkeypatch.setattr(lung_rads, "SOLID_BASELINE", ((7.9, 8, 15), lung_rads.SOLID_BASELINE[1]))
    monkeypatch.setattr(ctassist, "__version__", "9.0.0")
    assessment = nodule.read_results(Path("results"), worksheet.scan).assessment()
    assert (assessment.conclusions.category, assessment.amendment.conclusions.category) == ("3", "2")
    assert (nodule.findings_text(assessment), nodule_rows(assessment)) == (text, rows)
    assert "Today's rules give another result" in assessment.second_thoughts()


def test_raising_the_priors_category_changes_the_grounds_and_not_the_report(pair):
    worksheet, prior = pair
    nodule.describe(prior, KEY, category="4X")
    nodule.sign(prior, "Ann")
    assessment = worksheet.assessment()
    assert (assessment.signature.name, category(worksheet), assessment.grounds_changed) == ("Ann", "2", True)
    assert "prior's results have changed" in nodule.findings_text(assessment)
    for refused in (lambda: nodule.sign(worksheet, "Ann"), lambda: confirm_all(worksheet)):
        with pytest.raises(InputError, match="Amend it first"):
            refused()
    nodule.amend(worksheet)
    confirm_all(worksheet)
    assert category(worksheet) == "4X"


def test_a_corrected_first_round_reaches_the_third(pair):
    second, first = pair
    third = exam(scan_with(2, A=7), prior=second, days=100)
    first.store_mask(KEY, mask_at("A", 4.5))
    assert second.assessment().grounds_changed and third.assessment().grounds_changed
    nodule.amend(third)
    confirm_all(third)
    assert (category(second), category(third)) == ("2", "4A")


def test_only_the_short_axis_of_the_priors_solid_part_is_a_ground_too():
    def part_solid(seed, prior=None):
        worksheet = nodule.ScanWorksheet(chest((ball(PLACES["A"], 14), -600), (ball(PLACES["A"], 5.5), 30), seed=seed))
        nodule.describe(worksheet, nodule.adopt(worksheet, mask_at("A", 14)), type="part-solid")
        nodule.set_setting(worksheet, "screening")
        if prior:
            rounds.compare(worksheet, prior, 182)
            confirm_all(worksheet)
        nodule.sign(worksheet, "Ann")
        return worksheet

    prior = part_solid(0)
    worksheet, (r, a, s) = part_solid(1, prior), PLACES["A"]
    place_axis(prior, KEY, "solid-short", [(r - 0.5, a, s), (r + 0.5, a, s)])
    nodule.sign(prior, "Ann")
    assert (category(worksheet), worksheet.assessment().grounds_changed) == ("2", True)
    assessment = rounds.compare(worksheet, prior, 182)
    assert (assessment.signature, assessment.conclusions.category, assessment.superseded[0].conclusions.category) == (
        None,
        "",
        "2",
    )


@pytest.mark.parametrize("in_one_command", [True, False])
def test_a_folder_notices_that_its_priors_results_have_changed(folders, in_one_command):
    assert report("then", "--category=4X", "--reviewed-by=Ann") == 0 and report("now") == 0
    assert row("now", "status", "exam_category", "grounds_changed") == ["reviewed", "2", "yes"]
    assert "results have changed" in Path("now/report.html").read_text(encoding="utf-8")
    if in_one_command:
        assert report("now", "--comment=x", "--reviewed-by=Bo") == 1
        assert report("now", "--comment=x", "--confirm", "--reviewed-by=Bo") == 0
    else:
        assert report("now", "--comment=x") == 0 and report("now", "--reviewed-by=Bo") == 1
        assert report("now", "--confirm") == 0 and report("now", "--reviewed-by=Bo") == 0
    assert row("now", "status", "exam_category", "grounds_changed", "amendment") == ["reviewed", "4X", "", "1"]
    assert list(Path("now").glob("signed-*.zip"))


@pytest.mark.parametrize("options", [[], ["--prior-results=now"]])
def test_a_folder_notices_a_change_two_rounds_back(folders, options, capsys):
    sitk.WriteImage(scan_with(2, A=7).to_sitk(), "next.nrrd")
    assert main(["nodule", "next.nrrd", f"--click={','.join(map(str, PLACES['A']))}", "-o", "next"]) == 0
    assert report("next", "--prior-results=now", "--interval=365") == 0
    assert report("next", "--confirm", "--reviewed-by=Cy") == 0
    between = Path("now/nodules.json").read_bytes()
    assert report("then", "--comment=Smooth", "--reviewed-by=Ann") == 0
    assert report("next", *options) == 0 and row("next", "status", "grounds_changed") == ["reviewed", ""]
    assert report("then", "--category=4X", "--reviewed-by=Ann") == 0 and report("next", *options) == 0
    assert row("next", "status", "exam_category", "grounds_changed") == ["reviewed", "2", "yes"]
    assert "now have changed" in capsys.readouterr().out and Path("now/nodules.json").read_bytes() == between

    assert report("now", "--amend", "--confirm", "--reviewed-by=Bo") == 0
    assert report("next", "--amend", "--confirm", "--reviewed-by=Cy") == 0 and row("next", "exam_category") == ["4X"]


def test_a_draft_is_not_signed_on_a_prior_that_has_changed_and_cannot_be_read(folders, capsys):
    assert report("now", "--amend") == 0 and report("then", "--category=4X") == 0
    Path("then.nrrd").unlink()
    assert report("now", "--reviewed-by=Bo") == 1 and "have changed" in capsys.readouterr().err


def test_results_stand_without_their_priors_and_follow_them_to_another_place(folders, capsys):
    shutil.move("then", "moved")
    assert report("now") == 0 and "no longer in" in capsys.readouterr().out
    assert row("now", "status", "exam_category", "rounds") == ["reviewed", "2", "2"]
    assert report("now", "--prior-results=moved") == 0 and row("now", "status") == ["reviewed"]
    assert main(["report", "then.nrrd", "moved", "--delete"]) == 0 and report("now") == 0
    assert row("now", "grounds_changed") == ["yes"]


def test_a_screening_exam_is_not_signed_without_its_category():
    worksheet = exam(scan_with(0, A=14), sign=False, type=None)
    with pytest.raises(InputError, match="own category for: Nodule 1"):
        nodule.sign(worksheet, "Ann")
    nodule.describe_exam(worksheet, category="4B")
    nodule.sign(worksheet, "Ann")
    assert category(worksheet) == "4B"


@pytest.mark.parametrize(
    ("options", "reason", "answer"),
    [
        (["--setting=incidental"], "type is not confirmed", "--type=solid"),
        (["--setting=bts", "--type=solid"], "Brock", "--recommendation=PET/CT"),
        (["--setting=bts", "--type=solid"], "Brock", "--no-recommendation"),
    ],
)
def test_the_command_line_asks_for_a_missing_recommendation(options, reason, answer, capsys):
    sitk.WriteImage(scan_with(0, A=14).to_sitk(), "now.nrrd")
    nodule.write_results(Path("now"), exam(ctassist.read_scan("now.nrrd"), sign=False, type=None))
    assert report("now", *options, "--reviewed-by=Ann") == 1 and row("now", "status") == ["draft"]
    assert reason in capsys.readouterr().err
    assert report("now", *options, answer, "--reviewed-by=Ann") == 0 and row("now", "status") == ["reviewed"]
    assert report("now", "--reviewed-by=Ann") == 0


@pytest.mark.parametrize("setting", ["screening", "incidental", None])
def test_a_scan_without_lungs_is_not_signed(setting):
    with pytest.raises(InputError, match="No lung was found"):
        exam(rounds.PHANTOM.scan((ball((0, 0, 0), 500), 30)), "", setting=setting)


def test_a_head_is_not_signed_as_a_negative_screen(head_series):
    """This one reaches down to the upper lobes."""
    scan = ctassist.read_scan(head_series)
    for setting in ("screening", "incidental", None):
        with pytest.raises(InputError, match="no chest CT"):
            exam(scan, "", setting=setting)
    above = (slice(65, len(scan.hu)), *scan.grid.box[1:])
    with pytest.raises(InputError, match="No lung was found"):
        exam(Scan(scan.hu[above], scan.grid.crop(above)), "")


def lung_end(lung_mm, beyond_mm, upwards):
    """A scan that ends within a lung, with a nodule in it, and runs on past the lung's other end."""
    sign = 1 if upwards else -1
    grid = centred_grid((0, 0, sign * ((lung_mm + beyond_mm) / 2 - 30)), (lung_mm + beyond_mm, 72, 72), (2, 1, 1))
    lung = ellipsoid((0, 0, sign * -30), (31, 31, lung_mm))
    return Phantom(grid).scan((ball((0, 0, 0), 2000), 30), (lung, LUNG_HU), (ball(PLACES["A"], 7), 30))


@pytest.mark.parametrize("upwards", [True, False], ids=["neck", "abdomen"])
def test_a_scan_of_another_part_reports_a_nodule_but_does_not_exclude_one(upwards):
    scan = lung_end(80, 160, upwards)
    with pytest.raises(InputError, match="no chest CT"):
        exam(scan, "")
    assert "CT at 6 to 12 months" in exam(scan, setting="incidental").assessment().conclusions.recommendation
    assert category(exam(scan)) == "0"
    assert category(exam(lung_end(80, 50, upwards), "")) == "0"


@pytest.mark.parametrize("setting", ["incidental", "bts"])
def test_no_nodules_in_a_slab_says_that_lung_is_missing(setting):
    for scan, lacks_lung in ((lung_end(80, 20, upwards=True), True), (scan_with(0), False)):
        impression = exam(scan, "", setting=setting).assessment().conclusions.impression
        assert ("Part of the lungs lies outside the scan." in impression) == lacks_lung


def test_results_without_nodules_say_that_there_is_none_to_describe():
    with pytest.raises(InputError, match="list no nodule"):
        key_of(nodule.ScanWorksheet(scan_with(0)), None)


def test_category_0_does_not_hide_that_a_nodule_has_no_category():
    worksheet = exam(lung_end(80, 20, upwards=True), sign=False, type=None)
    with pytest.raises(InputError, match="own category for: Nodule 1"):
        nodule.sign(worksheet, "Ann")
    nodule.describe(worksheet, KEY, category="4X")
    nodule.sign(worksheet, "Ann")
    assert category(worksheet) == "0" and "Nodule 1 is category 4X" in worksheet.assessment().conclusions.recommendation


def test_a_screening_scan_that_lacks_part_of_the_lungs_is_category_0(chest_series):
    scan = ctassist.read_scan(chest_series)
    slab = (slice(40, 92), *scan.grid.box[1:])
    assert category(exam(scan, "")) == "1"
    assert category(exam(Scan(scan.hu[slab], scan.grid.crop(slab)), "")) == "0"


def test_the_reader_has_a_counterpart_outlined_that_the_comparison_missed(monkeypatch):
    def only_if_forced(outliner, ct, request, force, neighbours):
        place = request if force else nodule.Request((0, 20, 15))
        return rounds.Threshold.segment(outliner, ct, place, force, neighbours)

    for seed, name in enumerate(("then", "now")):
        sitk.WriteImage(scan_with(seed, A=7).to_sitk(), f"{name}.nrrd")
    assert report("then", "--no-nodules", "--setting=screening", "--reviewed-by=Ann") == 0
    nodule.write_results(Path("now"), exam(ctassist.read_scan("now.nrrd"), sign=False))
    monkeypatch.setattr(nodule.Outliner, "segment", only_if_forced)
    assert report("now", "--prior-results=then", "--interval=182") == 0 and report("now", "--confirm") == 0
    assert row("now", "comparison", "category") == ["new", "4A"]
    for where in ([], ["--at", ",".join(map(str, PLACES["A"]))]):
        assert report("now", "--in-retrospect", *where, "--prior-results=then") == 0
        assert row("now", "comparison") == ["proposed matched"]
    assert report("now", "--confirm") == 0 and row("now", "comparison", "category") == ["matched", "2"]
