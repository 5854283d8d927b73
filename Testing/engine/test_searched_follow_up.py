"""A follow-up in which both scans are searched, and decisions and comparisons come in any order."""

import pytest
import SimpleITK as sitk

import ctassist
from ctassist import nodule
from ctassist.batch import run
from ctassist.cli import main
from ctassist.nodule.export.read_folder import results_state
from support.batches import CLICK, InProcess
from support.candidates import PLACES, propose, states, two_nodules
from support.dicom import write_series
from support.scans import lung, solid
from support.tables import read_csv

SIGN = "--reviewed-by=Ann"


@pytest.fixture(autouse=True)
def searches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return propose(monkeypatch, PLACES[:2])


@pytest.fixture
def pair(tmp_path):
    """Both scans have the first candidate's nodule. The second candidate's is new."""
    write_series(tmp_path / "CT", lung(56).scan(solid(10), solid(7, 18, 0, 0)), StudyDate="20260720", PatientID="1")
    write_series(tmp_path / "PRIOR", lung(56).scan(solid(10), seed=1), StudyDate="20260101", PatientID="1")
    assert main(["nodule", "CT", "--find", "--prior=PRIOR", "-o", "pair"]) == 0
    return tmp_path / "pair"


def report(*options):
    return main(["report", "CT", "pair", *options])


def report_prior(*options):
    return main(["report", "PRIOR", "pair/prior", *options])


def column(folder, name):
    return [row[name] for row in read_csv(folder / "nodules.csv") if "candidate" not in row["status"]]


def test_a_nodule_that_is_added_after_the_comparison_gets_no_baseline_category(pair, capsys):
    assert report("--accept", "1", "--type=solid", "--setting=screening", "--prior=PRIOR") == 0
    assert report("--confirm") == 0
    assert report("--accept", "2", "--nodule=2", "--type=solid") == 0
    assert "Candidate 2 is Nodule 2." in capsys.readouterr().out
    assert column(pair, "category")[1] == ""
    assert report(SIGN) == 1 and "Added after the comparison: Nodule 2." in capsys.readouterr().err

    assert report("--prior=PRIOR") == 0 and report("--confirm", SIGN) == 0
    assert (column(pair, "comparison"), column(pair, "category")[1]) == (["matched", "new"], "4A")


@pytest.mark.parametrize("between", [[], ["--confirm"]], ids=["proposed", "confirmed"])
def test_a_nodule_that_is_accepted_again_has_not_resolved(pair, between):
    assert report("--accept", "1", "--reject", "2", "--prior=PRIOR") == 0
    assert report("--reopen", "1", *between) == 0 and report("--accept", "1") == 0
    assert report("--confirm") == 1 and report(SIGN) == 1
    assert report("--prior=PRIOR") == 0
    assert column(pair, "comparison") == ["proposed matched"]


def test_the_comparison_and_the_priors_folder_agree(pair):
    assert report("--accept", "1", "--reject", "2", "--prior=PRIOR") == 0
    assert report("--confirm", SIGN) == 0 and report() == 0
    assert column(pair / "prior", "tracking_uid") == column(pair, "tracking_uid")
    assert results_state(pair) == "reviewed"

    assert report_prior("--delete") == 0 and report() == 0
    assert (column(pair, "status"), column(pair, "grounds_changed")) == (["reviewed"], ["yes"])
    assert report("--amend") == 0
    assert (column(pair, "comparison"), column(pair, "status")) == (["proposed new"], ["draft"])


def test_a_priors_number_that_has_gone_to_another_nodule_needs_confirming_anew(pair):
    assert report("--accept", "1", "--reject", "2", "--prior=PRIOR") == 0 and report("--confirm") == 0
    assert main(["nodule", "PRIOR", "--find", "--overwrite", "-o", "pair/prior"]) == 0
    assert report_prior("--accept", "2") == 0 and report() == 0
    assert column(pair, "comparison")[0].startswith("proposed") and report(SIGN) == 1


@pytest.mark.parametrize("within", [True, False], ids=["its own folder", "--prior-results"])
def test_a_new_nodule_that_gains_a_counterpart_is_proposed_as_matched(pair, within):
    assert report("--accept", "1", "--reject", "2") == 0 and report_prior("--reject", "1", "2", SIGN) == 0
    folder = pair / "prior" if within else (pair / "prior").rename("earlier")
    compare = ["--prior=PRIOR", f"--prior-results={folder}"]
    assert report(*compare) == 0 and report("--counterpart=new") == 0 and column(pair, "comparison") == ["new"]
    assert main(["report", "PRIOR", str(folder), "--accept", "1"]) == 0
    assert report(*([] if within else compare)) == 0
    assert column(pair, "comparison") == ["proposed matched"]


def test_a_signed_category_is_carried_on_and_other_figures_need_confirming_anew(pair):
    decisions = ["--accept", "1", "--reject", "2", "--type=solid", "--setting=screening"]
    assert report_prior(*decisions, "--category=4X", SIGN) == 0
    (pair / "prior").rename("earlier")
    assert report(*decisions, "--prior=PRIOR", "--prior-results=earlier") == 0 and report("--confirm") == 0
    assert report("--prior=PRIOR", "--prior-results=earlier", SIGN) == 0 and column(pair, "category") == ["4X"]
    assert report("--prior=PRIOR") == 1 and results_state(pair) == "reviewed"

    assert main(["report", "PRIOR", "earlier", "--type=part-solid"]) == 0
    assert report("--prior=PRIOR", "--prior-results=earlier") == 0
    assert column(pair, "comparison") == ["proposed matched"]


def test_a_prior_without_results_is_compared_again(pair):
    (pair / "prior").rename("elsewhere")
    assert report("--accept", "1", "--reject", "2", "--prior=PRIOR") == 0 and report("--confirm") == 0
    assert report("--prior=PRIOR") == 0 and column(pair, "comparison") == ["matched"]


def test_comparing_again_does_not_bring_back_a_nodule_that_has_resolved(pair):
    assert report_prior("--accept", "1") == 0 and report("--reject", "2", "--prior=PRIOR") == 0
    assert report("--delete", "--confirm") == 0 and report("--prior=PRIOR") == 0
    assert column(pair, "comparison") == ["resolved"]


def test_comparing_keeps_a_rejection(pair):
    assert report_prior("--accept", "1") == 0
    assert report("--reject", "1", "2", "--prior=PRIOR") == 0
    assessment = nodule.read_results(pair, ctassist.read_scan("CT")).assessment()
    assert not assessment.entries and states(assessment) == {1: "rejected", 2: "rejected"}


def test_two_patients_do_not_share_a_folder(pair, tmp_path, searches, capsys):
    write_series(tmp_path / "OTHER", two_nodules(2), StudyDate="20250101", PatientID="2")
    searches.clear()
    for arguments, message in (
        (["CT", "--prior=OTHER", "-o", "new"], "different patient IDs"),
        (["CT", "--prior=CT", "-o", "new"], "this very scan"),
        (["OTHER", "--overwrite", "-o", "pair"], "another CT's prior"),
    ):
        assert main(["nodule", "--find", *arguments]) == 1 and message in capsys.readouterr().err
    assert not searches and not (tmp_path / "new").exists()
    assert main(["nodule", "CT", "--find", "--prior=OTHER", "--same-patient", "-o", "new"]) == 0


def test_a_batch_says_that_an_edited_case_was_not_searched(tmp_path, monkeypatch):
    def outcomes(**options):
        ctassist.run_batch("nodule", "clicks.csv", "batch", **options)
        return {row["name"]: row["outcome"] for row in read_csv(tmp_path / "batch/results.csv")}

    monkeypatch.setattr(run, "Caller", InProcess)
    sitk.WriteImage(two_nodules().to_sitk(), "ct.nrrd")
    (tmp_path / "clicks.csv").write_text(f"id,path,R,A,S\nA,ct.nrrd,{CLICK}\n")
    assert "Search" not in outcomes()
    assert main(["report", "ct.nrrd", "batch/cases/A", "--type=solid"]) == 0
    assert outcomes(find=True)["Search"] == "refused"
    assert main(["nodule", "ct.nrrd", "--find", "--add", "-o", "batch/cases/A"]) == 0
    assert "Search" not in outcomes(find=True)
