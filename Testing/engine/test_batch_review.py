"""What people do to a batch's results is kept, and the worklist writes it back."""

import csv
import json
import shutil

import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError
from ctassist.batch import Worklist, run
from ctassist.batch.jobs import optic_case
from ctassist.batch.output.case_folder import digests, read_outcome
from ctassist.cli import main
from ctassist.optic.structures import chosen_structures
from support.batches import CLICK, InProcess, cohort, erase_a_slice
from support.dicom import write_series
from support.optic import drawn_contours, small_head
from support.scans import CENTRE, lung, offset, solid
from support.stored import unpack
from support.tables import read_csv


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(run, "Caller", InProcess)


@pytest.fixture
def table(tmp_path):
    table = cohort(tmp_path, 2)
    assert ctassist.run_batch("nodule", table, tmp_path / "out").ok
    return table


def report(folder, case, *options):
    assert main(["report", str(folder / f"{case}.nrrd"), str(folder / "out/cases" / case), *options]) == 0


def test_a_signed_case_outlasts_new_settings_a_new_version_and_a_missing_scan(tmp_path, table, monkeypatch):
    out = tmp_path / "out"
    report(tmp_path, "0", "--type=solid", "--reviewed-by=Ann")
    signed = digests(out / "cases/0")
    monkeypatch.setattr(ctassist, "__version__", "9.0")
    result = ctassist.run_batch("nodule", table, out, force=True)
    assert [(o.reused, o.review) for o in result.outcomes] == [(True, "reviewed"), (False, "draft")]
    assert "have changed since" in result.outcomes[0].message
    rows = read_csv(out / "results.csv")
    assert [(row["status"], row["reviewer"]) for row in rows] == [("reviewed", "Ann"), ("draft", "")]

    sitk.WriteImage(lung(30).scan(solid(12)).to_sitk(), tmp_path / "0.nrrd")
    assert "another scan, which are kept" in ctassist.run_batch("nodule", table, out).outcomes[0].message
    assert Worklist(out).cases[0].state is None
    (tmp_path / "0.nrrd").unlink()
    assert ctassist.run_batch("nodule", table, out).outcomes[0].status == "refused"
    assert digests(out / "cases/0") == signed and not (out / "replaced").exists()


def test_an_edited_mask_is_kept_and_measured_and_a_new_click_is_not_lost(tmp_path, table):
    path = tmp_path / "out/cases/0/nodules.seg.nrrd"
    before = float(read_csv(tmp_path / "out/results.csv")[0]["volume_mm3"])
    image = sitk.ReadImage(path)
    image[:, :, : image.GetDepth() // 2] = 0
    sitk.WriteImage(image, path)
    table.write_text(table.read_text() + f"0,0.nrrd,{','.join(map(str, offset(9, 9, 0)))}\n")
    outcome = ctassist.run_batch("nodule", table, tmp_path / "out").outcomes[0]
    assert (outcome.status, outcome.review) == ("incomplete", "edited")
    assert 0.2 * before < outcome.rows[0]["volume_mm3"] < 0.8 * before
    assert "This click is new" in outcome.rows[1]["message"]
    assert read_csv(path.with_name("nodules.csv"))[0]["volume_mm3"] == str(outcome.rows[0]["volume_mm3"])
    assert not path.with_name("overlay.png").exists()


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize("update", ["batch", "worklist"])
def test_a_case_and_the_summaries_follow_its_masks_or_are_withdrawn(tmp_path, table, update, is_signed):
    def volumes():
        ctassist.run_batch("nodule", table, out) if update == "batch" else Worklist(out).write_back()
        own = read_csv(case / "nodules.csv")[0]["volume_mm3"] if (case / "nodules.csv").exists() else ""
        return own, read_csv(out / "results.csv")[0]["volume_mm3"]

    out, case = tmp_path / "out", tmp_path / "out/cases/0"
    if is_signed:
        report(tmp_path, "0", "--type=solid", "--reviewed-by=Ann")
    before, _ = volumes()
    erase_a_slice(case / "nodules.seg.nrrd")
    (tmp_path / "0.nrrd").rename(tmp_path / "away")
    assert volumes() == ("", "") and not (case / "report.html").exists()
    (tmp_path / "away").rename(tmp_path / "0.nrrd")
    own, summary = volumes()
    assert 0 < int(own) == int(summary) == read_outcome(case).rows[0]["volume_mm3"] < int(before)
    assert read_csv(out / "results.csv")[0]["status"] == "draft"
    assert (out / "contact-sheet.html").read_text(encoding="utf-8").count("<img") == 1
    assert len(list(case.glob("signed-*.zip"))) == is_signed


def test_a_case_that_is_saved_unchanged_stays_a_draft_unless_its_series_is_another(tmp_path):
    def saved():
        assert main(["report", str(tmp_path / "ct"), str(case)]) == 0
        return digests(case)

    write_series(tmp_path / "ct", lung(30).scan(solid(9)))
    (tmp_path / "cases.csv").write_text(f"id,path,R,A,S\nA,ct,{CLICK}")
    case = ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out").folder / "cases/A"
    before = digests(case)
    assert saved() == before and Worklist(tmp_path / "out").cases[0].state == "draft"
    shutil.rmtree(tmp_path / "ct")
    write_series(tmp_path / "ct", lung(30).scan(solid(9)), SeriesInstanceUID="1.2.3")
    assert saved()["seg.dcm"] != before["seg.dcm"]


def test_the_summary_follows_a_command_on_one_of_its_cases(tmp_path, table):
    report(tmp_path, "1", "--type=solid", "--reviewed-by=Ann")
    assert [row["reviewer"] for row in read_csv(tmp_path / "out/results.csv")] == ["", "Ann"]


def test_the_worklist_follows_an_amendment_and_a_changed_prior(tmp_path, monkeypatch):
    def listed():
        worklist, (row,) = Worklist("out"), read_csv(tmp_path / "out/results.csv")
        (case,) = worklist.cases
        assert [row[key] for key in ("status", "amendment")] == [
            read_csv(case.folder / "nodules.csv")[0][key] for key in ("status", "amendment")
        ]
        return case.state, case.outcome.is_amendment, worklist.next_case() is not None

    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "now", lung(56).scan(solid(10)), StudyDate="20260720")
    write_series(tmp_path / "then", lung(56).scan(solid(9), seed=1), StudyDate="20260101")
    (tmp_path / "cases.csv").write_text(f"id,path,R,A,S\nA,now,{CLICK}")
    ctassist.run_batch("nodule", "cases.csv", "out")
    case, prior = ["report", "now", "out/cases/A"], ["report", "then", "out/cases/A/prior"]
    assert main(["nodule", "then", "--click", CLICK, "-o", "out/cases/A/prior"]) == 0
    assert main([*case, "--type=solid", "--prior=then"]) == 0 and main([*case, "--confirm", "--reviewed-by=Ann"]) == 0
    assert listed() == ("reviewed", False, False)
    assert main([*case, "--comment=More"]) == 0 and listed() == ("edited", True, True)
    assert main([*case, "--reviewed-by=Ann"]) == 0 and listed() == ("reviewed", True, False)

    assert main([*prior, "--delete"]) == 0 and listed() == ("reviewed", True, True)
    for outcome in (Worklist("out").cases[0].outcome, *ctassist.run_batch("nodule", "cases.csv", "out").outcomes):
        assert outcome.review == "reviewed" and "prior was changed" in outcome.doubts[0]


def add_notes(path, notes, ids=None, without=()):
    """Saves the table as a spreadsheet would, with a column of the user's own."""
    rows = [{key: cell for key, cell in row.items() if key not in without} for row in read_csv(path)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "histology"], delimiter=";")
        writer.writeheader()
        for row, note in zip(rows, notes, strict=True):
            figures = {
                key: f"{float(cell):.1f}".replace(".", ",") for key, cell in row.items() if cell and key.endswith("_mm")
            }
            writer.writerow(row | figures | {"histology": note, "case": (ids or {}).get(row["case"], row["case"])})


def test_a_note_stays_with_its_nodule_when_clicks_are_reordered_or_dropped(tmp_path):
    def notes(*clicks, **options):
        (tmp_path / "cases.csv").write_text("id,path,R,A,S\n" + "".join(f"A,ct.nrrd,{click}\n" for click in clicks))
        ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out", **options)
        return [row.get("histology") for row in read_csv(tmp_path / "out/results.csv")]

    sitk.WriteImage(lung(44).scan(solid(9), solid(6, 14, 0, 0)).to_sitk(), tmp_path / "ct.nrrd")
    second, moved = (",".join(map(str, offset(14, 0, along))) for along in (0, 1))
    notes(CLICK, second)
    add_notes(tmp_path / "out/results.csv", ["adenocarcinoma", "granuloma"])
    assert notes(second, CLICK) == ["granuloma", "adenocarcinoma"]
    assert notes(moved) == ["granuloma"]
    assert read_csv(tmp_path / "out/notes-without-a-row.csv")[0]["histology"] == "adenocarcinoma"
    assert notes(CLICK, moved, force=True) == ["adenocarcinoma", "granuloma"]
    assert not (tmp_path / "out/notes-without-a-row.csv").exists()


@pytest.mark.parametrize(
    ("ids", "without"),
    [
        ({"001": "1", "1": "1"}, ()),
        ({"123456789012": "1,23457E+11", "2-1": "02. Jan"}, ()),
        ({"001": "1", "02": "2"}, ("case_key", "tracking_uid")),
    ],
)
def test_a_note_stays_with_its_case_when_a_spreadsheet_changes_the_id(tmp_path, ids, without):
    table = cohort(tmp_path, 2)
    table.write_text("id,path,R,A,S\n" + "".join(f"{name},{i}.nrrd,{CLICK}\n" for i, name in enumerate(ids)))
    ctassist.run_batch("nodule", table, tmp_path / "out")
    add_notes(tmp_path / "out/results.csv", ["first", "second"], ids, without)
    ctassist.run_batch("nodule", table, tmp_path / "out", force=True)
    assert {row["case"]: row["histology"] for row in read_csv(tmp_path / "out/results.csv")} == dict(
        zip(ids, ["first", "second"], strict=True)
    )


def test_a_case_that_is_signed_without_nodules_has_its_reviewer_and_category(tmp_path, table, whole_lungs):
    out = tmp_path / "out"
    report(tmp_path, "0", "--delete")
    report(tmp_path, "0", "--setting=screening", "--reviewed-by=Ann")
    for update in (Worklist(out).write_back, lambda: ctassist.run_batch("nodule", table, out)):
        update()
        row, _ = read_csv(out / "results.csv")
        assert [row[key] for key in ("name", "status", "reviewer", "exam_category")] == ["", "reviewed", "Ann", "1"]


def test_edits_to_the_results_table_are_kept(tmp_path, table):
    out = tmp_path / "out"
    assert ctassist.run_batch("nodule", table, out).remarks == ()
    rows = read_csv(out / "results.csv")
    with (out / "results.csv").open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, ["Befund", *rows[0]], delimiter=";")
        writer.writeheader()
        writer.writerows([rows[0] | {"side": "mine", "Befund": "-2,5"}, rows[1] | {"Befund": "größer"}])
    edited = (out / "results.csv").read_bytes()

    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ctassist.run_batch("nodule", table, out, progress=stop)
    assert "replaced/results-1.csv" in ctassist.run_batch("nodule", table, out).remarks[0]
    assert ctassist.run_batch("nodule", table, out).remarks == ()
    assert (out / "replaced/results-1.csv").read_bytes() == edited
    assert [row["Befund"] for row in read_csv(out / "results.csv")] == ["-2,5", "größer"]


@pytest.mark.parametrize(("heading", "case"), [("id", "A"), ("remark", "case-0001")])
def test_a_folder_of_0_2_0_resumes_with_its_sign_off(tmp_path, heading, case):
    unpack("batch-0.2.0.zip", tmp_path)
    table, out = tmp_path / "cohort/clicks.csv", tmp_path / "results"
    if heading != "id":  # 0.2.0 named such a case after its path.
        table.write_text(table.read_text().replace("id", heading, 1))
        (out / "cases/A").rename(out / "cases/a")
    with pytest.raises(InputError, match="Run the same batch again"):
        Worklist(out)
    earlier = (out / "results.csv").read_bytes()
    first, second, *_ = ctassist.run_batch("nodule", table, out).outcomes
    assert (first.id, first.status, first.review, second.reused) == (case, "done", "reviewed", False)
    assert read_csv(out / "cases" / case / "nodules.csv")[0]["reviewer"] == "Ann Müller"
    assert (out / "replaced/results-1.csv").read_bytes() == earlier
    assert Worklist(out).next_case().id == second.id


@pytest.mark.parametrize("name", ["batch.json", "cases/0/case.json"])
def test_a_newer_format_is_left_alone(tmp_path, table, name, capsys):
    path = tmp_path / "out" / name
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    assert main(["batch", "nodule", str(table), "-o", str(tmp_path / "out"), "--force"]) != 0
    assert "needs a newer CTAssist" in capsys.readouterr().err and path.read_text() == text


def test_the_worklist_gives_each_case_and_writes_decisions_back(tmp_path, table):
    out = tmp_path / "out"
    table.write_text(table.read_text() + f"2,missing.nrrd,{CLICK}\n")
    ctassist.run_batch("nodule", table, out)
    worklist = Worklist(shutil.move(out, tmp_path / "moved"))
    assert (worklist.job, [case.state for case in worklist.cases]) == ("nodule", ["draft", "draft", None])
    assert [worklist.next_case(after).id for after in (None, "0", "1")] == ["0", "1", "0"]
    assert worklist.cases[1].read_scan().content_key == ctassist.read_scan(tmp_path / "1.nrrd").content_key

    for case, option in zip(worklist.cases, ("--reviewed-by=Ann", "--comment==1+1"), strict=False):
        assert main(["report", str(case.scan_path), str(case.folder), "--type=solid", option]) == 0
    assert worklist.write_back() == []
    assert [case.state for case in Worklist(worklist.folder).cases] == ["reviewed", "edited", None]
    assert (worklist.next_case().id, worklist.next_case("1")) == ("1", None)
    rows = read_csv(worklist.folder / "results.csv")
    assert [(row["status"], row["comment"]) for row in rows] == [("reviewed", ""), ("draft", "'=1+1"), ("", "")]
    assert rows[2]["outcome"] == "refused"
    assert float(rows[0]["centre_r_mm"]) == worklist.cases[0].outcome.rows[0]["centre_r_mm"] < 0


def test_the_worklist_goes_by_the_masks_and_the_record_and_not_by_the_table(tmp_path, table):
    out = tmp_path / "out"
    saved_again = out / "cases/1/nodules.csv"
    saved_again.write_text(saved_again.read_text(encoding="utf-8-sig").replace(",", ";").replace(".", ","))
    report(tmp_path, "0", "--type=solid", "--reviewed-by=Ann")
    (worklist := Worklist(out)).write_back()
    assert [case.state for case in worklist.cases] == ["reviewed", "draft"]

    for case in worklist.cases:
        image = sitk.ReadImage(case.folder / "nodules.seg.nrrd")
        image[image.TransformPhysicalPointToIndex([-CENTRE[0], -CENTRE[1], CENTRE[2]])] = 0
        sitk.WriteImage(image, case.folder / "nodules.seg.nrrd")
    worklist.write_back()
    assert [case.state for case in worklist.cases] == ["edited", "edited"]
    signed = read_csv(out / "results.csv")[0]
    assert (signed["status"], signed["reviewer"], signed["edited"]) == ("draft", "", "yes")


def test_a_signed_case_keeps_its_number_when_its_table_is_moved(tmp_path):
    (root := tmp_path / "cohort").mkdir()
    cohort(root, 1).write_text(f"path,R,A,S\n0.nrrd,{CLICK}\n")
    ctassist.run_batch("nodule", root / "cases.csv", out := tmp_path / "out")
    assert main(["report", str(root / "0.nrrd"), str(out / "cases/case-0001"), "--reviewed-by=Ann"]) == 0
    (tmp_path / "moved.csv").write_text(f"path,R,A,S\ncohort/0.nrrd,{CLICK}\n")
    (outcome,) = ctassist.run_batch("nodule", tmp_path / "moved.csv", out).outcomes
    assert (outcome.id, outcome.review) == ("case-0001", "reviewed")


def test_a_scan_whose_path_is_not_utf_8_runs_and_opens_in_the_worklist(tmp_path):
    (root := tmp_path / "cohort").mkdir()
    cohort(root, 1).unlink()
    (root / "0.nrrd").rename(root / "M\udcfcller.nrrd")
    (root / "F.fcsv").write_text(f"# CoordinateSystem = RAS\n1,{CLICK}\n")
    assert ctassist.run_batch("nodule", root, tmp_path / "out").ok
    assert Worklist(tmp_path / "out").cases[0].read_scan().hu.ndim == 3


def test_an_optic_batch_takes_its_options_and_keeps_an_edited_head(tmp_path, monkeypatch):
    def contour(scan, organs, preferences, **_):
        return drawn_contours(scan, [structure.name for structure in chosen_structures(organs)], preferences)

    def batch(*options):
        command = ["batch", "optic", str(tmp_path / "cohort"), "-o", str(tmp_path / "out"), "--keep-folder-names"]
        assert main([*command, *options]) == 0
        return [(row["case"], row["name"], row["edited"]) for row in read_csv(tmp_path / "out/results.csv")]

    monkeypatch.setattr(optic_case, "contour_optic", contour)
    (tmp_path / "cohort").mkdir()
    for name in "ab":
        sitk.WriteImage(small_head().to_sitk(), tmp_path / f"cohort/{name}.nrrd")
    assert [name for case, name, _ in batch() if case == "a"] == ["OpticNrv_L", "OpticNrv_R", "OpticChiasm"]
    image = sitk.ReadImage(masks := tmp_path / "out/cases/a/optic.seg.nrrd")
    image[40:44, 30:33, :] = 0
    sitk.WriteImage(image, masks)

    rows = batch("--organs=eyes")
    assert rows[0] == ("a", "OpticNrv_L", "yes") and rows[3:] == [("b", "Eye_L", "no"), ("b", "Eye_R", "no")]
    edited = Worklist(tmp_path / "out").cases[0]
    assert edited.state == "edited" and "Open gap" in edited.outcome.doubts[0]
    assert read_csv(masks.with_name("optic.csv"))[0]["volume_mm3"] == str(edited.outcome.rows[0]["volume_mm3"])
