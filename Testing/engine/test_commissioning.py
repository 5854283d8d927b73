"""The commissioning report of an optic batch. The heads' contours are boxes, so that their figures are known."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError
from ctassist.batch.cohort.case import Case
from ctassist.batch.commissioning import change, report, scoring
from ctassist.batch.commissioning.scored import read_runs
from ctassist.batch.jobs import optic_case
from ctassist.batch.output.case_folder import digests
from ctassist.batch.settings import Settings
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.html import picture_at
from ctassist.optic import Preferences
from ctassist.optic.structures import chosen_structures
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.codes import Terminology
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.segment import Algorithm, Segment
from support.batches import InProcess, erase_a_slice
from support.commissioning import Page, changes
from support.dicom import write_series
from support.docs import examples, run_commands
from support.optic import BOXES, NAMES, box_mask, cut, drawn_contours, small_head, with_mask, without_chiasm
from support.tables import read_csv

LEFT, RIGHT, CHIASM = NAMES[:3]
HALF = {name: cut(name, slice(22, 34)) for name in (LEFT, RIGHT)}
"""Against the whole nerve, each has a Dice of 2/3."""
QUARTER = {name: cut(name, slice(22, 40)) for name in (LEFT, RIGHT)}


class Site:
    """Heads 0, 1 and so on, and what the networks make of each."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.answers, self.weights, self.contoured = folder, {}, "site.safetensors 000000000001", []
        monkeypatch.setattr(optic_case, "contour_optic", self._contour)
        monkeypatch.setattr("ctassist.optic.contouring.model.load_model", lambda *_: self)

    @property
    def name(self):
        return self.weights

    def _contour(self, scan, organs, **_):
        head = next(seed for seed in range(9) if np.array_equal(small_head(seed).hu, scan.hu))
        self.contoured.append(head)
        answer = self.answers.get(head, {})
        if isinstance(answer, Exception):
            raise answer
        if answer == "no chiasm":
            return without_chiasm(scan)
        found = drawn_contours(scan, [structure.name for structure in chosen_structures(organs)])
        if answer == "no eyes":
            found = drawn_contours(scan, NAMES[:3])
            return replace(found, record=replace(found.record, not_shown=("Eye_L", "Eye_R")))
        for name, mask in answer.items():
            found = with_mask(found, name, mask)
        return found

    def labels(self, head, masks=None):
        scan = small_head(head)
        masks = {name: box_mask(BOXES[name]) for name in NAMES[:3]} | (masks or {})
        values = sum(mask.to_array(scan.hu.shape) * np.uint8(value) for value, mask in enumerate(masks.values(), 1))
        sitk.WriteImage(scan.to_sitk(), self.folder / f"{head}.nrrd")
        sitk.WriteImage(scan.grid.to_sitk(values), self.folder / f"labels{head}.nrrd")

    def run(self, heads, output="out", ids=None, **options):
        for head in heads:
            if not (self.folder / f"{head}.nrrd").exists():
                self.labels(head)
        lines = [f"{name},{head}.nrrd,labels{head}.nrrd\n" for name, head in zip(ids or heads, heads, strict=True)]
        (self.folder / "cases.csv").write_text("id,path,reference\n" + "".join(lines), encoding="utf-8")
        self.result = ctassist.run_batch("optic", self.folder / "cases.csv", self.folder / output, **options)
        return Page(self.folder / output)

    def upgrade(self, answers):
        self.answers, self.weights = answers, f"site.safetensors {int(self.weights[-12:]) + 1:012}"

    def changes(self, output="out"):
        return changes(self.folder / output)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its pictures are blank, which halves the time."""
    for module in ("optic.export.picture", "batch.commissioning.scoring"):
        monkeypatch.setattr(f"ctassist.{module}.plane_tile", lambda *_: np.zeros((8, 200, 3), np.uint8))
    return Site(tmp_path, monkeypatch)


def test_withheld_refused_failed_and_unlabelled_are_counted_in_the_open(site):
    site.answers = {1: {RIGHT: HALF[RIGHT]}, 2: "no chiasm", 3: InputError("no_orbits"), 4: MemoryError()}
    site.labels(3, {CHIASM: Mask.empty()})
    site.labels(5)
    (site.folder / "labels5.nrrd").write_text("damaged")
    page = site.run(range(6))
    assert page.row("Cases") == ["6: 2 done, 1 incomplete, 2 refused, 1 failed"]
    assert (page.row(RIGHT), page.row(CHIASM)) == (["5", "3", "0", "2", "0"], ["4", "2", "1", "1", "1"])
    assert page.row("Mean", f"{RIGHT}, n = 5")[::5] == [f"{(2 + 2 / 3) / 5:.2f}", "-50%"]
    assert page.row("Range", f"{CHIASM}, n = 4")[3] == "0.0 to ∞"
    assert page.row("Published mean: 9 patients", f"{CHIASM}, n = 4")[0] == "0.671"
    for words in ("in no figure: 1 of 6", "Fewer than 20 scans", "ran with other weights", "ran out of memory"):
        assert words in page.text
    row = next(row for row in read_csv(site.folder / "out/results.csv") if (row["case"], row["name"]) == ("1", RIGHT))
    stored = read_runs(site.folder / "out")[0].cases[1].scores[1].figures
    for column in ("dice", "hd95_mm", "surface_dice_1mm", "added_path_mm"):
        assert float(row[column]) == pytest.approx(stored[column], rel=0.002)
    assert row["volume_bias_percent"] == "-50.0"


def test_an_organ_that_was_taken_to_lie_beyond_the_scan_counts_as_0_if_the_reference_has_it(site):
    site.answers = {0: "no eyes"}
    site.labels(0, {"Eye_L": box_mask(BOXES["Eye_L"])})
    page = site.run([0], organs="pathway,eyes", names={4: "Eye_L"})
    assert (page.row("Eye_L"), page.row("Eye_R")) == (list("10100"), list("00001"))
    assert page.row("Mean", "Eye_L, n = 1")[0] == "0.00"


def test_poor_results_are_counted_by_their_flags_and_pictured(site):
    """The left nerve has a doubt, and the chiasm only its standing notice."""
    wide = box_mask(np.s_[4:12, 46:52, 16:44])
    site.labels(0, {LEFT: QUARTER[LEFT], CHIASM: wide})
    page = site.run([0, 1])
    assert page.row("All") == ["2 of 6", "1 of 2", "1 of 4"]
    assert page.row("0", "Case") == [CHIASM, "0.40", "6.0", "-75%", "NOT FLAGGED"]
    assert re.findall(r"<figcaption[^>]*>(.*?):", page.source)[:2] == [f"0, {LEFT}", f"0, {CHIASM}"]


def test_a_reference_that_may_be_partial_is_scored_with_a_remark(site):
    column = box_mask(np.s_[2:14, 46:52, 16:44])
    site.answers = {head: {CHIASM: column} for head in range(3)}
    for head, left_out in enumerate([np.s_[5:6, 0:64, 0:60], np.s_[8:14, 0:64, 0:60], np.s_[9:14, 0:64, 0:60]]):
        site.labels(head, {CHIASM: column - box_mask(left_out)})
    site.labels(3, {CHIASM: column | box_mask(np.s_[5:6, 2:4, 2:4])})
    assert site.run(range(4)).row(CHIASM)[0] == "4"
    notes = [case.scores[2].note for case in read_runs(site.folder / "out")[0].cases]
    assert notes == [scoring.SKIPS_SLICES, scoring.ENDS_SHORT, "", scoring.IN_PIECES]


def test_an_overlay_shows_both_outlines_and_too_little_for_a_face(monkeypatch):
    picture = picture_at(scoring._picture(HALF[LEFT], box_mask(BOXES[LEFT]), small_head(), (-160, 240))).astype(int)
    for colour in (scoring.OUTLINE, scoring.REFERENCE):
        assert (np.abs(picture - colour).max(2) < 30).sum() > 100
    widths_mm = []
    monkeypatch.setattr(scoring, "plane_tile", lambda *given: widths_mm.append(given[3]) or picture.astype(np.uint8))
    whole_head = Mask.of(np.ones((16, 64, 60)))
    monkeypatch.setattr(scoring.scores, "optic_references", lambda *_: ({"Eye_L": whole_head}, {}))
    scan = Scan(small_head().hu, Grid(whole_head.voxels.shape, np.zeros(3), PATIENT_AXES * 4))
    list(scoring._organs(Case(None, "", "", reference="body"), scan, Settings("optic", organs="Eye_L"), None))
    assert widths_mm == [80, 80]


def test_the_page_holds_users_text_as_text_and_no_path(site):
    site.weights = "<script>.safetensors 000000000001"
    page = site.run([0], ids=["&lt;a 'b'"], names={"<img src=x>": "none"})
    assert "&lt;a 'b'" in page.text and "<script>.safetensors" in page.text and "<img src=x> = none" in page.text
    assert "script" not in page.tags and set(re.findall(r'src="(.{5})', page.source)) == {"data:"}
    assert site.folder.name not in page.source + (site.folder / "out/commissioning-scores/runs.json").read_text()


def test_the_manuals_commands_on_a_structure_set_with_local_names(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    scan = ctassist.read_scan(write_series(site.folder / "H01/ct", small_head(), PatientName="Vermeer^Jan"))
    drawn = {
        "Lt Optic Nerve": HALF[LEFT],
        "Oog links": box_mask(BOXES["Eye_L"]),
        "Oog links+3": box_mask(BOXES["Eye_R"]),
    }
    drawn["Vermeer GTV"] = drawn["NO re"] = HALF[RIGHT]
    segments = [Segment(name, (1, 0, 0), Terminology(), mask, Algorithm.MANUAL) for name, mask in drawn.items()]
    write_structure_set(site.folder / "H01/rtstruct.dcm", scan, segments, "Plan")
    (site.folder / "heads.csv").write_text(*examples("docs/planner/commissioning.md", "Make the report", "text"))

    def dices(folder):
        return {s.name: round(s.merit, 2) for s in read_runs(site.folder / folder)[0].cases[0].scores if s.figures}

    assert run_commands("docs/planner/commissioning.md", "Make the report") == [0]
    assert dices("commissioning") == {LEFT: 0.67, "Eye_L": 1}
    assert "Vermeer" not in Page(site.folder / "commissioning").source

    # Another structure's name is no change of these references.
    data = pydicom.dcmread("H01/rtstruct.dcm")
    data.StructureSetROISequence[3].ROIName = "GTV"
    data.save_as("H01/rtstruct.dcm")
    site.upgrade({0: {LEFT: HALF[LEFT]}})
    assert run_commands("docs/planner/commissioning.md", "After an upgrade, or with your own weights") == [0]
    assert site.changes("after")["H01", LEFT] == 0.33
    ctassist.run_batch("optic", "heads.csv", "site", preferences=Preferences(names={RIGHT: "NO re"}))
    assert dices("site") == {LEFT: 1, RIGHT: 0.67}


def test_label_values_mean_what_the_user_says(site):
    page = site.run([0], names={2: "left", "1": "Rt Optic Nerve"})
    assert (page.row("Mean", f"{LEFT}, n = 1")[0], page.row(CHIASM)[-1]) == ("0.00", "1")
    assert site.run([0]).row("Mean", f"{LEFT}, n = 1")[0] == "1.00"
    assert "Nothing could be scored" in site.run([0], names={9: "none"}).text
    with pytest.raises(InputError, match="liver"):
        site.run([0], names={1: "liver"})


def test_a_second_run_shows_the_change_and_resuming_keeps_it(site, monkeypatch):
    assert "Change since" not in site.run([0, 1, 2]).text
    assert "Change since" not in site.run([0, 1, 2]).text and site.contoured == [0, 1, 2]
    site.upgrade({0: {RIGHT: HALF[RIGHT]}, 1: "no chiasm"})
    with monkeypatch.context() as stopped, pytest.raises(KeyboardInterrupt):
        stopped.setattr(report, "score_case", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        site.run([0, 1, 2])
    assert not (site.folder / "out/commissioning.html").exists()
    assert "000000000001" in (site.folder / "out/replaced/commissioning-1.html").read_text(encoding="utf-8")
    for _ in range(2):
        page = site.run([0, 1, 2])
        assert site.changes() == {("0", RIGHT): -0.33, ("1", CHIASM): -1}
        assert page.row(CHIASM, "Earlier run") == ["3", "1.000", "0.667", "-0.333", "too few", "0", "1"]
    site.upgrade({})
    site.run([0, 1, 2])
    assert site.changes() == {("0", RIGHT): 0.33, ("1", CHIASM): 1}
    assert len(list((site.folder / "out/commissioning-scores").iterdir())) == 4


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("output", ["out", "new"])
def test_cases_are_paired_by_their_scans_and_a_changed_reference_is_not_compared(site, output, has_scores):
    site.answers = {1: {LEFT: HALF[LEFT]}}
    site.run([0, 1, 2, 3], ids="abcd")
    if not has_scores:
        shutil.rmtree(site.folder / "out/commissioning-scores")
    before = digests(site.folder / "out")
    site.upgrade({0: {RIGHT: HALF[RIGHT]}})
    site.labels(2, {RIGHT: HALF[RIGHT]})
    page = site.run([4, 2, 1, 0], output, ids="abcd", compare_with=site.folder / "out")
    assert site.changes(output) == {("d", RIGHT): -0.33, ("c", LEFT): 0.33, ("b", RIGHT): change.REFERENCE_CHANGED}
    assert (page.row("Scans only in this run"), page.row("Earlier cases not paired")) == (["a"], ["1"])
    assert page.row(RIGHT, "Earlier run")[0] == "2" and page.row("d", "Earlier run")[1] == "1.00 → 0.67"
    assert page.row(RIGHT, "Not compared") == [change.REFERENCE_CHANGED, "b"]
    assert output == "out" or digests(site.folder / "out") == before


def test_a_changed_reference_is_noticed_without_an_upgrade(site):
    site.run([0])
    site.labels(0, {LEFT: HALF[LEFT], CHIASM: Mask.empty()})
    assert "with a changed reference: 1" in site.run([0]).text
    assert site.changes()["0", CHIASM].startswith(change.ONLY_BEFORE)


def test_a_name_that_was_forgotten_at_first_is_no_change(site):
    site.run([0], names={1: LEFT})
    assert "Change since" not in site.run([0], names={1: LEFT, 2: RIGHT}).text


def test_the_automatic_result_is_scored_whatever_a_reviewer_did(site):
    site.run([0])
    erase_a_slice(site.folder / "out/cases/0/optic.seg.nrrd")
    assert site.run([0]).row("Mean", f"{RIGHT}, n = 1")[0] == "1.00" and site.contoured == [0]
    edited = digests(site.folder / "out/cases/0")
    site.upgrade({0: {RIGHT: QUARTER[RIGHT]}})
    for _ in range(2):
        assert site.run([0]).row("Reviewed or edited")[0].startswith("1.")
        assert site.changes() == {("0", RIGHT): -0.6} and site.contoured == [0, 0]
    assert digests(site.folder / "out/cases/0") == edited and len(list((site.folder / "out/cases").iterdir())) == 1


def test_an_unusable_folder_is_refused_before_anything_is_run(site):
    with pytest.raises(InputError, match="not the output folder"):
        site.run([0], compare_with=site.folder)
    with pytest.raises(InputError, match="Only a batch with references"):
        ctassist.run_batch("upscale", site.folder / "cases.csv", site.folder / "out", compare_with=site.folder)
    assert not site.contoured and not (site.folder / "out").exists()
    (site.folder / "commissioning.html").write_text("Our own")
    with pytest.raises(InputError, match=r"commissioning\.html"):
        site.run([0], output=".")
    assert not site.contoured
    site.run([0])
    runs = site.folder / "out/commissioning-scores/runs.json"
    runs.write_text(json.dumps({**json.loads(runs.read_text()), "format_version": 2}))
    with pytest.raises(InputError, match="newer"):
        site.run([0])
