"""Each kind of file that release 0.6.0 wrote opens with its stored values."""

import shutil

import pytest

import ctassist
from ctassist import nodule, optic
from ctassist.batch import Worklist
from ctassist.batch.commissioning.scored import read_case, read_runs
from ctassist.batch.output.transfers import read_transfers
from ctassist.inference.weights import load_weights
from ctassist.io.source_file import read_source_file
from ctassist.nodule.export.prior_folder import find_prior_results, has_prior_changed
from ctassist.nodule.segmentation.ranges import calibration_of, calibration_path
from ctassist.optic.review.preferences import load_preferences
from support.stored import STORED, assert_nodules_0_6_0, assert_optic_0_6_0, unpack


def test_nodule_results_keep_their_search_comparison_and_signatures(tmp_path):
    results = unpack("nodule-results-0.6.0.zip", tmp_path) / "results"
    assert_nodules_0_6_0(nodule.read_results(results, ctassist.read_scan(tmp_path / "CT.nrrd")).assessment())
    assert read_source_file(results / "confidential-nodule-source.json").path.name == "CT.nrrd"


def test_nodule_results_still_know_their_prior(tmp_path):
    results = unpack("nodule-results-0.6.0.zip", tmp_path) / "results"
    note = results / "confidential-prior-results.json"
    note.write_text(note.read_text(encoding="utf-8").replace("/tmp/clinic", tmp_path.as_posix()), encoding="utf-8")
    assert (find_prior_results(results), has_prior_changed(results)) == (tmp_path / "prior-results", False)


def test_optic_results_keep_their_edits_prvs_and_reviews(tmp_path):
    results = unpack("optic-results-0.6.0.zip", tmp_path) / "results"
    assert_optic_0_6_0(optic.read_contours(results, ctassist.read_scan(tmp_path / "CT.nrrd")))


def test_site_preferences_keep_their_names_colours_and_margins(tmp_path):
    site = load_preferences(unpack("optic-results-0.6.0.zip", tmp_path) / "site.json")
    assert (site.names["OpticNrv_L"], site.prv_names["Brainstem"]) == ("Sehnerv links", "Brainstem+3")
    assert site.colours["Brainstem"] == pytest.approx((0.2, 0.4, 1.0), abs=0.005)
    assert site.margins_mm == {"OpticChiasm": 2.5, "Brainstem": 3, "OpticPathway": (2, 1, 2.5)}
    assert (site.rounding, site.combined) == ("nearest", True)


def test_a_batch_keeps_its_states_and_scores(tmp_path):
    results = unpack("batch-0.6.0.zip", tmp_path) / "finished"
    assert [case.state or case.outcome.status for case in Worklist(results).cases] == [
        *("draft", "reviewed", "edited", "refused")
    ]
    case, pictures = read_case(results, "8e51c1ce61b0b3fbf57ffde5")
    assert (case.id, round(case.scores[0].figures["dice"], 4), len(pictures)) == ("case-0003", 0.8725, 1)
    run, earlier = read_runs(results)
    assert not run.is_made_by(earlier)


def test_a_listeners_folder_keeps_what_was_sent_and_withheld(tmp_path):
    received = unpack("received-0.6.0.zip", tmp_path) / "received"
    late, broken = read_transfers(received).values()
    assert [(sent.warning, sent.by_hand) for sent in late.sent] == [
        *(("", False), ("B000", False), ("", False), ("", True))
    ]
    assert late.has_late_images and not broken.sent and "INCOMPLETE" in broken.shortfall
    assert [case.state for case in Worklist(received).cases] == ["reviewed", "draft"]


@pytest.mark.parametrize("name", ["upscaled.nrrd", "upscaled.nii.gz", "dicom", "saved-again.nrrd"])
def test_an_upscaled_scan_keeps_its_mark(tmp_path, name):
    scan = ctassist.read_scan(unpack("upscaled-0.6.0.zip", tmp_path) / name)
    assert scan.upscaling.acquired_spacing_mm == (2.5, 0.7, 0.7)


def test_a_sites_ranges_still_belong_to_its_weights(tmp_path):
    weights = unpack("weights-0.2.0.zip", tmp_path) / "nodule-14-inputs.safetensors"
    shutil.copy(STORED / "nodule-ranges-0.6.0.json", calibration_path(weights))
    assert calibration_of(weights, load_weights(weights, "nodule").name).sure_dice == 0.9358
