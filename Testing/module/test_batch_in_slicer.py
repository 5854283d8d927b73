import os
import shutil
import signal

import pytest
import slicer

import ctassist
from ctassist.datasets import samples
from host.application import wait_until
from support.dicom import write_series
from support.docs import examples, run_python
from support.scans import CENTRE, lung, solid
from support.scene import load_dicom, rigid_transform, to_world
from support.tables import read_csv


def test_the_manuals_example_on_real_and_awkward_cases(
    chest_series, head_series, dicom_cases, data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (cohort := tmp_path / "cohort").mkdir()
    (cohort / "chest").symlink_to(chest_series)
    (cohort / "Köpfe").symlink_to(head_series)
    (cohort / "awkward").symlink_to(dicom_cases)
    shutil.copy(data / samples.CHEST_MASK, cohort / "chest_labels.nrrd")
    (table,) = examples("docs/researcher/batches.md", "A table", "text")
    table += "".join(f"{name},awkward/{name},0,0,0\n" for name in ("mr_refuse", "several_series", "gantry_tilt"))
    (cohort / "clicks.csv").write_text(table)
    run_python("docs/researcher/batches.md", "From Slicer's console")

    chest, *awkward = read_csv(tmp_path / "results/nodules/results.csv")
    assert (chest["outcome"], chest["side"]) == ("done", "left") and float(chest["dice"]) > 0.88
    assert "Clicked nodules, n = 1" in (tmp_path / "results/nodules/commissioning.html").read_text(encoding="utf-8")
    for row, cause in zip(awkward, ("modality is MR", "several CT series", "outside the scan"), strict=True):
        assert row["outcome"] == "refused" and cause in row["message"]
    rows = read_csv(tmp_path / "results/optic/results.csv")
    assert [row["name"] for row in rows if row["outcome"] == "done"] == ["OpticNrv_L", "OpticNrv_R", "OpticChiasm"]
    assert {row["outcome"] for row in rows} == {"done", "refused", "skipped"} and len(rows) > 30
    (head,) = {row["case"] for row in rows if row["outcome"] == "done"}
    assert (tmp_path / "results/optic/cases" / head / "rtstruct.dcm").exists()
    assert not slicer.util.getNodesByClass("vtkMRMLVolumeNode")
    if folder := os.environ.get("CTASSIST_SCREENSHOTS"):
        shutil.copy(tmp_path / "results/nodules/contact-sheet.html", folder)


def test_nodes_and_database_series_with_a_worker_killed_on_the_way(volume, two_nodules, tmp_path):
    import qt

    from CTAssistLib.batch import run_batch, start_batch

    named = load_dicom(write_series(tmp_path / "dicom", two_nodules, SeriesInstanceUID="1.2.51"))
    named.SetName("Müller, chest")
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPointWorld(to_world(volume, CENTRE))
    cases = [(volume, points), (named, CENTRE), ("1.2.51", [CENTRE]), ("1.2.4", [CENTRE])]

    def kill_second(done, *_):
        if done == 1:
            qt.QTimer.singleShot(0, lambda: os.killpg(batch.worker.pid, signal.SIGKILL))

    batch = start_batch("nodule", cases, tmp_path / "out", progress=kill_second)
    assert batch.result is None
    wait_until(lambda: batch.result or batch.error)
    assert [outcome.status for outcome in batch.result.outcomes] == ["done", "failed", "done", "refused"]
    assert batch.worker.pid is None

    result = run_batch("nodule", cases[:3], tmp_path / "out")
    assert [outcome.reused for outcome in result.outcomes] == [True, False, True]
    assert [outcome.id for outcome in result.outcomes] == ["case-0001", "case-0002", "case-0003"]
    assert ["seg.dcm" in outcome.files for outcome in result.outcomes] == [False, True, True]
    expected = ctassist.segment_nodule(two_nodules, CENTRE).volume_mm3
    assert [row["volume_mm3"] for row in result.rows] == [pytest.approx(expected, abs=1)] * 3


def test_a_cancelled_batch_frees_its_folder(volume, tmp_path):
    from CTAssistLib.batch import run_batch, start_batch

    batch = start_batch("nodule", [(volume, CENTRE)] * 2, tmp_path / "out", progress=lambda *_: None)
    wait_until(lambda: (tmp_path / "out" / "batch.json").exists())
    batch.cancel()
    assert type(batch.error).__name__ == "CancelledError"
    assert run_batch("nodule", [(volume, CENTRE)], tmp_path / "out").ok


def test_the_manuals_batch_that_does_not_wait(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "cohort" / "thick", lung(24, (2.0, 1.0, 1.0)).scan(solid(8)))
    assert run_python("docs/researcher/batches.md", "Upscaling, without waiting")["upscaled"].ok
    (made,) = (tmp_path / "results/upscaled/cases").glob("*/*.nrrd")
    assert ctassist.read_scan(made).grid.spacing_mm == pytest.approx((1, 1, 1))
