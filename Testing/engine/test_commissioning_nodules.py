"""The commissioning report of a nodule batch."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import ctassist
from ctassist.batch.commissioning import cases, change
from ctassist.batch.commissioning.scored import read_runs
from ctassist.cli import main
from support.batches import CLICK, InProcess
from support.candidates import NOTHING, SECOND, propose, two_nodules
from support.commissioning import Page, changes
from support.scans import CENTRE, lung, offset, solid
from support.stored import unpack
from support.tables import read_csv


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)


def test_clicks_and_the_search_against_a_label_map(tmp_path, monkeypatch):
    """The reference also marks a ball of clear lung, which nothing can find, one without a click, and a speck."""
    phantom, marked = (
        lung(64),
        [solid(10), solid(7, 18, 0, 0), solid(5, -18, -15, 0), solid(8, 0, 20, -15), solid(1.6, 9, 9, 9)],
    )
    sitk.WriteImage(two_nodules().to_sitk(), tmp_path / "ct.nrrd")
    sitk.WriteImage(
        phantom.grid.to_sitk(sum(phantom.mask(shape) for shape, _ in marked).astype("u1")), tmp_path / "m.nrrd"
    )
    clicks = (CENTRE, offset(1, 1, 0), SECOND, offset(-18, -15, 0), NOTHING)
    rows = "".join(f"A,ct.nrrd,m.nrrd,{r},{a},{s}\n" for r, a, s in clicks)
    (tmp_path / "cases.csv").write_text(f"id,path,reference,R,A,S\n{rows}")
    propose(monkeypatch)
    assert main(["batch", "nodule", str(tmp_path / "cases.csv"), "-o", str(tmp_path / "out"), "--find"]) == 3
    page = Page(tmp_path / "out")
    assert (page.row("Clicked nodules"), page.row("Nodules sought")) == (list("32101"), list("42201"))
    assert "Nodule 5" not in [row["name"] for row in read_csv(tmp_path / "out/results.csv") if row["dice"]]
    assert "and so no size: 1 of 3" in page.text and "none that was scored: 1" in page.text
    count, bias_mm, limits, *_ = page.row("Long axis, mm")
    assert (count, limits) == ("2", "too few") and abs(float(bias_mm)) < 1
    assert [page.row(name)[0] for name in ("Nodules found", "Under 6 mm")] == ["2 of 4", "0 of 1"]
    assert page.row("Candidates on nothing marked, a scan")[0] == "1.0: 1 in 1"
    assert page.row("A", "Nodules found")[1] == "-70, 40, -325" and page.text.count("missed by the search") == 2

    monkeypatch.setattr(ctassist, "__version__", "9.0")
    propose(monkeypatch, [(CENTRE, 0.9, 10), (offset(0, 20, -15), 0.9, 8)])
    ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out", find=True)
    assert sorted(changes(tmp_path / "out").values()) == [-1, 1]
    assert Page(tmp_path / "out").row("Unmarked candidates") == ["1 → 0"]


def test_two_nodules_that_were_outlined_as_one_each_count_against_it(tmp_path):
    phantom, halves = lung(30), np.ones(lung(30).grid.shape, np.uint8)
    halves[..., halves.shape[2] // 2 :] = 2
    sitk.WriteImage(phantom.scan(solid(12)).to_sitk(), tmp_path / "ct.nrrd")
    sitk.WriteImage(phantom.grid.to_sitk(phantom.mask(solid(12)[0]) * halves), tmp_path / "m.nrrd")
    rows = "".join(f"ct.nrrd,m.nrrd,{r},{a},{s}\n" for r, a, s in (offset(-3, 0, 0), offset(3, 0, 0)))
    (tmp_path / "cases.csv").write_text(f"path,reference,R,A,S\n{rows}")
    assert len(ctassist.run_batch("nodule", tmp_path / "cases.csv", tmp_path / "out").rows) == 1
    scores = read_runs(tmp_path / "out")[0].cases[0].scores
    assert [score.merit for score in scores] == pytest.approx([2 / 3, 2 / 3], abs=0.1)


@pytest.mark.parametrize("output", ["results", "new"])
def test_a_folder_of_0_5_0_is_compared(tmp_path, output):
    unpack("batch-0.5.0.zip", tmp_path)
    shutil.copy(tmp_path / "cohort/mask0.nrrd", tmp_path / "cohort/mask3.nrrd")
    record = json.loads((tmp_path / "results/batch.json").read_text())
    record["versions"]["ctassist"] += " as released"
    (tmp_path / "results/batch.json").write_text(json.dumps(record))
    ctassist.run_batch("nodule", tmp_path / "cohort/cases.csv", tmp_path / output, compare_with=tmp_path / "results")
    run, earlier = read_runs(tmp_path / output)
    pairs = change.change_between(earlier, run).pairs
    assert [pair.obstacle for pair in pairs] == ["", "", f"{change.ONLY_NOW} {cases.EDITED}", change.REFERENCE_CHANGED]
    stored = [outcome["rows"][0]["dice"] for outcome in record["outcomes"].values()]
    assert [round(pairs[index].before.merit, 4) for index in (0, 1, 3)] == [stored[index] for index in (0, 1, 3)]
    assert pairs[2].now.merit > 0.8


def test_the_report_needs_no_pytorch(tmp_path):
    unpack("batch-0.5.0.zip", tmp_path)
    (tmp_path / "cohort/one.csv").write_text(f"path,R,A,S,reference\n0.nrrd,{CLICK},mask0.nrrd")
    code = (
        "import sys; from ctassist.batch.settings import Settings, absolute;"
        "from ctassist.batch.steps import batch_steps; from ctassist.worker.job import run_job;"
        "cases, output = map(absolute, sys.argv[1:]); run_job(batch_steps(cases, Settings('nodule'), output, print));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "cohort/one.csv", tmp_path / "out"], check=True)
    assert Page(tmp_path / "out").row("Clicked nodules")[0] == "1"
