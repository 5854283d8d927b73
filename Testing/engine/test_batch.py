import errno
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
import SimpleITK as sitk

import ctassist
from ctassist import InputError
from ctassist.batch import Worklist, cluster, run, steps
from ctassist.batch.jobs import nodule_case, optic_case, scores
from ctassist.cli import main
from ctassist.inference.weights import SHIPPED, load_weights, save_weights
from support.batches import CLICK, InProcess, cohort
from support.dicom import write_series
from support.optic import NAMES, cut, drawn_contours, small_head, with_mask
from support.scans import lung, offset, solid
from support.tables import read_csv

ROOT = Path(__file__).parents[2]
SUMMARIES = ("results.csv", "batch.json", "contact-sheet.html")


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(run, "Caller", InProcess)


def figures(folder):
    return [{k: v for k, v in row.items() if k != "tracking_uid"} for row in read_csv(folder / "results.csv")]


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_results_scores_and_refusals(tmp_path, quick, capsys):
    phantom = lung(64)
    write_series(tmp_path / "Müller", phantom.scan(solid(10)), SliceThickness=5)
    sitk.WriteImage(phantom.scan(solid(10)).to_sitk(), tmp_path / "ct.nrrd")
    sitk.WriteImage(phantom.grid.to_sitk(phantom.mask(solid(10)[0]).astype(np.uint8)), tmp_path / "truth.nii.gz")
    (tmp_path / "Müller_cut.nrrd").write_bytes((tmp_path / "ct.nrrd").read_bytes()[:900])
    away = ",".join(map(str, offset(-18, 15, 0)))
    lines = [
        f"=1+1 & co,ct.nrrd,{CLICK},truth.nii.gz",
        f"=1+1 & co,ct.nrrd,{away},",
        f",Müller,{CLICK},",
        f",Müller_cut.nrrd,{CLICK},",
    ]
    (tmp_path / "cases.csv").write_text("\n".join(["id,path,R,A,S,reference", *lines]), encoding="utf-8")
    out = tmp_path / "out"
    assert main(["batch", "nodule", str(tmp_path / "cases.csv"), "-o", str(out)]) == 3

    found, refused, thick, damaged = read_csv(out / "results.csv")
    assert (found["case"], found["outcome"], found["status"]) == ("'=1+1 & co", "done", "draft")
    assert float(found["dice"]) > 0.85 and 0 < float(found["assd_mm"]) < 0.6
    assert (refused["outcome"], refused["message"]) == ("refused", "No nodule here.")
    assert (damaged["outcome"], "damaged" in damaged["message"]) == ("refused", True)
    assert (out / "cases" / thick["case"] / "sr.dcm").exists()
    sheet = (out / "contact-sheet.html").read_text(encoding="utf-8")
    assert sheet.index(thick["case"]) < sheet.index("=1+1 &amp; co")
    record = json.loads((out / "batch.json").read_text())
    assert (record["weights"], record["versions"]["numpy"]) == (found["weights"], np.__version__)
    texts = [str(capsys.readouterr()), *(str(path.relative_to(out)) for path in out.rglob("*"))]
    texts += [(out / name).read_text(encoding="utf-8") for name in SUMMARIES]
    assert not any("ller" in text or tmp_path.name in text for text in texts)


def test_summaries_hold_no_name_record_number_or_path(tmp_path, quick):
    scan, root, out = lung(12).scan(), tmp_path / "cohort", tmp_path / "out"
    write_series(root / "MRN4471902", scan, PatientID="MRN4471902")
    sitk.WriteImage(scan.to_sitk(), root / "Jones_Mary.nrrd")
    (root / "Smith_Ann.nrrd").write_text("damaged")

    result = ctassist.run_batch("upscale", root, out)
    assert {outcome.id for outcome in result.outcomes} == {"case-0001", "case-0002", "case-0003"}
    text = "".join((out / name).read_text(encoding="utf-8") for name in SUMMARIES)
    assert not any(secret in text for secret in ("MRN4471902", "Jones_", "Smith_", "cohort"))
    paths = {row["case"]: Path(row["path"]).name for row in read_csv(out / "confidential-case-paths.csv")}
    assert [paths[outcome.id] for outcome in result.outcomes if outcome.status == "refused"] == ["Smith_Ann.nrrd"]

    # The numbers outlast a new scan that sorts first, and a move of the cohort.
    shutil.copy(root / "Jones_Mary.nrrd", root / "Adams.nrrd")
    again = ctassist.run_batch("upscale", root.rename(tmp_path / "moved"), out)
    assert [outcome.id for outcome in again.outcomes] == ["case-0004", *(outcome.id for outcome in result.outcomes)]
    named = ctassist.run_batch("upscale", tmp_path / "moved", out, keep_folder_names=True)
    assert {outcome.id for outcome in named.outcomes if outcome.reused} == {"Adams", "Jones_Mary", "MRN4471902"}


def test_cases_are_not_numbered_afresh_without_their_links(tmp_path, quick):
    sitk.WriteImage(lung(12).scan().to_sitk(), tmp_path / "a.nrrd")
    ctassist.run_batch("upscale", tmp_path, tmp_path / "out")
    (tmp_path / "out/confidential-case-paths.csv").unlink()
    with pytest.raises(InputError, match="Put it back"):
        ctassist.run_batch("upscale", tmp_path, tmp_path / "out")


def test_a_scan_named_like_a_mask_is_run_and_a_mask_gets_a_row(tmp_path, quick):
    phantom = lung(12)
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "p2_ct_with_mask.nrrd")
    sitk.WriteImage(phantom.grid.to_sitk(phantom.mask(solid(6)[0]).astype(np.int16)), tmp_path / "p2_mask.nrrd")
    result = ctassist.run_batch("upscale", tmp_path, tmp_path / "out")
    rows = read_csv(tmp_path / "out/results.csv")
    assert [(row["outcome"], "label map" in row["message"]) for row in rows] == [("done", False), ("skipped", True)]
    assert result.ok and str(result).startswith("1 of 1 cases done") and str(result).endswith("Skipped: 1.")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Chiasm.nrrd", np.int16),
        ("p1_OpticNerve_L.nii.gz", np.float32),
        ("GTV1.mha", np.int16),
        ("Brainstem.nrrd", np.uint8),
        ("drawn.nrrd", np.int16),
    ],
)
def test_a_mask_beside_a_ct_is_skipped_whatever_its_name(tmp_path, quick, name, kind):
    phantom = lung(12)
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "ct.nrrd")
    sitk.WriteImage(phantom.grid.to_sitk(phantom.mask(solid(6)[0]).astype(kind)), tmp_path / name)
    result = ctassist.run_batch("upscale", tmp_path, tmp_path / "out", scale=2)
    assert result.ok and sorted(outcome.status for outcome in result.outcomes) == ["done", "skipped"]


def test_a_batch_is_not_scored_against_its_own_unreviewed_output(tmp_path, quick):
    def row(reference):
        (tmp_path / "cases.csv").write_text(f"id,path,R,A,S,reference\nA,ct,{CLICK},{reference}")
        result = ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out")
        (only,) = result.rows
        assert result.ok and only["volume_mm3"] and only["message"] in result.outcomes[0].message
        return only.get("dice"), only["message"]

    write_series(tmp_path / "ct", lung(30).scan(solid(9)))
    assert main(["nodule", str(tmp_path / "ct"), "--click", CLICK, "-o", str(tmp_path / "own")]) == 0
    for name in ("seg.dcm", "nodules.seg.nrrd"):
        assert row(f"own/{name}") == (None, scores.OWN_OUTPUT)
    assert main(["report", str(tmp_path / "ct"), str(tmp_path / "own"), "--reviewed-by=Ann"]) == 0
    assert row("own/seg.dcm") == (1.0, scores.IDENTICAL)
    sitk.WriteImage(lung(30).grid.to_sitk(np.zeros(lung(30).grid.shape, np.uint8)), tmp_path / "empty.nrrd")
    assert row("empty.nrrd") == (None, scores.NOT_IN_REFERENCE)
    elsewhere = lung(30).mask(solid(4, 10, 10, 0)[0]).astype(np.uint8)
    sitk.WriteImage(lung(30).grid.to_sitk(elsewhere), tmp_path / "elsewhere.nrrd")
    assert row("elsewhere.nrrd") == (None, scores.NO_NODULE)


def test_heads_are_scored_only_on_structures_that_a_person_stands_for(tmp_path, quick, monkeypatch):
    found = drawn_contours(ctassist.read_scan(write_series(tmp_path / "ct", small_head())), NAMES[:3])
    monkeypatch.setattr(optic_case, "contour_optic", lambda *_, **__: found)
    with_mask(found, "OpticNrv_L", cut()).write_rtstruct(tmp_path / "edited.dcm")
    drawn_contours(found.scan, ["Eye_L"]).write_rtstruct(tmp_path / "eye.dcm")
    (tmp_path / "cases.csv").write_text("id,path,reference\nA,ct,edited.dcm\nB,ct,eye.dcm")
    result = ctassist.run_batch("optic", tmp_path / "cases.csv", tmp_path / "out")
    assert result.ok and [bool(row.get("dice")) for row in result.rows] == [True] + [False] * 5
    assert [row["message"] for row in result.rows] == ["", *[scores.OWN_OUTPUT] * 2, *[scores.NOT_IN_REFERENCE] * 3]


def test_zipped_studies_are_cases_in_a_tree_a_table_and_the_worklist(tmp_path, quick):
    def zipped(name, write):
        (tmp_path / "loose" / name).mkdir(parents=True)
        write(tmp_path / "loose" / name)
        shutil.make_archive(root / name, "zip", tmp_path / "loose" / name)

    def volumes(cases, out, **options):
        for reused in (False, True):
            result = ctassist.run_batch("nodule", cases, tmp_path / out, **options)
            assert {(outcome.status, outcome.reused) for outcome in result.outcomes} == {("done", reused)}
        assert all(case.read_scan().hu.shape == scan.hu.shape for case in Worklist(result.folder).cases)
        return {row["case"]: row["volume_mm3"] for row in result.rows}

    root, scan, points = tmp_path / "cohort", lung(30).scan(solid(9)), f"# CoordinateSystem = RAS\n1,{CLICK}\n"
    root.mkdir()
    zipped("Kim", lambda folder: write_series(folder / "study/series", scan, PatientName="Kim^Jun"))
    (root / "Kim.fcsv").write_text(points)
    zipped("b", lambda to: (sitk.WriteImage(scan.to_sitk(), to / "ct.nii.gz"), (to / "F.fcsv").write_text(points)))
    found = volumes(root, "tree")
    assert len(found) == 2 and len(set(found.values())) == 1
    assert len(volumes(shutil.make_archive(tmp_path / "all", "zip", root), "nested")) == 2

    (root / "cases.csv").write_text("path,markups\nKim.zip,Kim.fcsv\nb.zip,b.zip/F.fcsv\nb.zip/ct.nii.gz,Kim.fcsv\n")
    listed = volumes(root / "cases.csv", "table", keep_folder_names=True)
    assert list(listed) == ["case-0001", "b", "b.zip_ct"] and set(listed.values()) == set(found.values())

    (root / "b.zip").write_bytes((root / "b.zip").read_bytes()[:-300])
    for cases, out in ((root, "tree"), (root / "cases.csv", "table")):
        result = ctassist.run_batch("nodule", cases, tmp_path / out)
        assert {outcome.status for outcome in result.outcomes} == {"done", "refused"}
        assert "b.zip" not in (tmp_path / out / "results.csv").read_text()


def test_a_crash_quotes_no_header_value(tmp_path, monkeypatch, capsys):
    class Crashing(InProcess):
        def make(self, call):
            if call.func is steps.run_case:
                raise steps.WorkerError("ValueError: Invalid value for VR DA: '1950-01-02'.")
            return super().make(call)

    monkeypatch.setattr(run, "Caller", Crashing)
    assert main(["batch", "nodule", str(cohort(tmp_path, 1)), "-o", str(tmp_path / "out")]) == 3
    text = str(capsys.readouterr()) + "".join((tmp_path / "out" / name).read_text("utf-8") for name in SUMMARIES)
    assert "failed" in text and "1950-01" not in text


def test_only_what_is_unchanged_is_reused(tmp_path, quick):
    table, out = cohort(tmp_path), tmp_path / "out"

    def reused(**options):
        return [outcome.reused for outcome in ctassist.run_batch("nodule", table, out, **options).outcomes]

    assert (reused(), reused()) == ([False] * 3, [True] * 3)
    before = (tmp_path / "0.nrrd").stat()
    sitk.WriteImage(lung(30).scan(solid(12)).to_sitk(), tmp_path / "0.nrrd")
    os.utime(tmp_path / "0.nrrd", ns=(before.st_atime_ns, before.st_mtime_ns))
    (out / "cases" / "1" / "nodules.seg.nrrd").write_text("damaged")
    assert reused() == [False, False, True]
    assert float(read_csv(out / "results.csv")[0]["mean_diameter_mm"]) == pytest.approx(12, abs=0.7)
    assert (out / "replaced" / "1-1" / "nodules.seg.nrrd").read_text() == "damaged"

    assert reused(force=True) == [False] * 3
    shipped = load_weights(SHIPPED / "nodule.safetensors", "nodule")
    for seed in (1, 2):
        save_weights(tmp_path / "own", "nodule", shipped.tensors, shipped.settings | {"seed": seed})
        assert reused(force=True, weights=tmp_path / "own") == [False] * 3
    (tmp_path / "2.nrrd").write_text("damaged")
    reused()
    assert not (out / "cases" / "2").exists()


def test_inputs_and_other_peoples_files_are_never_replaced(tmp_path, quick):
    table = cohort(tmp_path, 1)
    with pytest.raises(InputError, match="one of the inputs"):
        ctassist.run_batch("nodule", shutil.copy(table, tmp_path / "results.csv"), tmp_path)
    with pytest.raises(InputError, match="is kept"):
        ctassist.run_batch("nodule", table, tmp_path)
    for _ in range(2):
        assert [o.id for o in ctassist.run_batch("upscale", tmp_path, tmp_path / "out").outcomes] == ["case-0001"]
    assert ctassist.read_scan(tmp_path / "out/cases/case-0001/upscaled.nrrd").hu.shape == (24, 86, 86)
    with pytest.raises(InputError, match="another job"):
        ctassist.run_batch("nodule", table, tmp_path / "out")


def test_a_full_disk_stops_the_batch_and_loses_nothing(tmp_path, quick, monkeypatch):
    table, write_text = cohort(tmp_path), Path.write_text

    def filling(path, *arguments, **options):
        if (tmp_path / "out/cases/0").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="is full"):
        patch.setattr(Path, "write_text", filling)
        ctassist.run_batch("nodule", table, tmp_path / "out")
    assert [o.reused for o in ctassist.run_batch("nodule", table, tmp_path / "out").outcomes] == [True, False, False]


def test_a_case_that_runs_out_of_memory_costs_only_itself(tmp_path, quick, monkeypatch):
    read_scan = nodule_case.read_scan
    monkeypatch.setattr(nodule_case, "read_scan", lambda path: read_scan(path) if path.stem == "1" else bytes(2**60))
    first, second = ctassist.run_batch("nodule", cohort(tmp_path, 2), tmp_path / "out").outcomes
    assert (first.status, "out of memory" in first.message, second.status) == ("failed", True, "done")


def test_a_second_batch_on_one_folder_is_refused(tmp_path, quick):
    def another(*_):
        with pytest.raises(InputError, match="Another batch"):
            ctassist.run_batch("nodule", table, tmp_path / "out")

    table = cohort(tmp_path, 1)
    assert ctassist.run_batch("nodule", table, tmp_path / "out", progress=another).ok


def test_a_case_that_kills_its_worker_costs_only_itself(tmp_path, monkeypatch):
    class Fatal(run.Caller):
        def make(self, call):
            is_fatal = call.func is steps.run_case and call.args[0].id == "1"
            return super().make(functools.partial(os._exit, 9) if is_fatal else call)

    monkeypatch.setattr(run, "Caller", Fatal)
    assert main(["batch", "nodule", str(cohort(tmp_path)), "-o", str(tmp_path / "out")]) == 3
    assert [row["outcome"] for row in figures(tmp_path / "out")] == ["done", "failed", "done"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    table = cohort(folder := tmp_path_factory.mktemp("cohort"), 8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "Caller", InProcess)
        assert ctassist.run_batch("nodule", table, folder / "out").ok
    return table, figures(folder / "out")


def test_kill_9_and_resume(unbroken, tmp_path):
    table, expected = unbroken
    command = [sys.executable, "-m", "ctassist", "batch", "nodule", table, "-o", tmp_path]
    with subprocess.Popen(command, cwd=ROOT) as process:
        wait_for(lambda: (tmp_path / "cases" / "2").exists() and any(tmp_path.glob("cases/.partial-*/*")))
        process.kill()
    assert not (tmp_path / "results.csv").exists()
    result = ctassist.run_batch("nodule", table, tmp_path)
    assert 3 <= sum(outcome.reused for outcome in result.outcomes) < 8
    assert figures(tmp_path) == expected
    assert sorted(path.name for path in (tmp_path / "cases").iterdir()) == list("01234567")


def test_sigterm_ends_the_batch_and_its_worker(unbroken, tmp_path):
    command = [sys.executable, "-m", "ctassist", "batch", "nodule", unbroken[0], "-o", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        wait_for((tmp_path / "batch.json").exists)
        (worker,) = psutil.Process(process.pid).children()
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (143, "ctassist: stopped.\n")
    assert not worker.is_running()


def test_one_process_serves_80_cases_in_flat_memory(tmp_path):
    sitk.WriteImage(lung(16).scan(solid(6)).to_sitk(), tmp_path / "ct.nrrd")
    (tmp_path / "cases.csv").write_text("id,path,R,A,S\n" + "".join(f"{i},ct.nrrd,{CLICK}\n" for i in range(80)))
    seen = []

    def watch(*_):
        workers = [p for p in psutil.Process().children() if "serve.py" in " ".join(p.cmdline())]
        worker = max(workers, key=lambda process: (process.create_time(), process.pid))
        seen.append((worker.pid, worker.memory_info().rss))

    assert ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out", progress=watch).ok
    assert len({pid for pid, _ in seen}) == 1
    assert seen[-1][1] - seen[20][1] < 8e6


def test_dask_gives_the_local_results_and_says_when_it_is_lost(unbroken, tmp_path, monkeypatch, capfd):
    table, expected = unbroken
    with ExitStack() as stack:

        def start(*arguments):
            options = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
            command = [sys.executable, "-m", "dask", *arguments, *options, "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path) for _ in range(2)]
        wait_for(lambda: (tmp_path / "scheduler.json").exists() and (tmp_path / "scheduler.json").stat().st_size)
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]

        def kill_one(done, *_):
            if done == 2:
                busy = next(worker for worker in workers if psutil.Process(worker.pid).children())
                busy.send_signal(signal.SIGKILL)

        result = ctassist.run_batch("nodule", table, tmp_path / "out", scheduler=address, progress=kill_one)
        assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
        assert result.ok
        assert figures(tmp_path / "out") == expected

        def kill_scheduler(done, *_):
            if done == 1:
                scheduler.kill()

        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
        capfd.readouterr()
        with pytest.raises(InputError, match="was lost"):
            ctassist.run_batch("nodule", table, tmp_path / "lost", scheduler=address, progress=kill_scheduler)
        assert "Traceback" not in capfd.readouterr().err
