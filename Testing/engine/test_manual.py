"""The manual's commands and Python examples, as they are written. Those for Slicer's console are in module/."""

import re
import sys
from dataclasses import replace

import pytest

import ctassist
from benchmarks import gpu
from ctassist.evaluation.nodule.follow_up import Deformation
from support.batches import InProcess
from support.dicom import write_series
from support.docs import ROOT, run_commands, run_python
from support.scans import CENTRE, lung, solid
from support.tables import read_csv

HEADING = "From the command line or Python"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_nodules(chest_series, tmp_path):
    (tmp_path / "CT").symlink_to(chest_series)
    write_series(tmp_path / "PRIOR", Deformation(2).prior(ctassist.read_scan(chest_series)))
    assert set(run_commands("docs/researcher/nodules.md", HEADING)) == {0}
    (row,) = read_csv(tmp_path / "results/nodules.csv")
    assert (row["status"], float(row["doubling_days"])) == ("reviewed", pytest.approx(200, rel=0.25))
    assert run_python("docs/researcher/nodules.md", HEADING)["nodule"].side == "left"


def test_optic(head_series, tmp_path):
    (tmp_path / "CT").symlink_to(head_series)
    (tmp_path / "existing.dcm").symlink_to(
        next(f for f in head_series.rglob("*") if f.is_file() and b"RTSTRUCT" in f.read_bytes()[:3000])
    )
    assert set(run_commands("docs/researcher/contours.md", HEADING)) == {0}
    assert len(run_python("docs/researcher/contours.md", HEADING)["found"].structures) == 3


def test_upscaling(tmp_path):
    write_series(tmp_path / "CT", lung(20).scan(solid(8)))
    assert set(run_commands("docs/researcher/upscaling.md", HEADING)) == {0}
    assert run_python("docs/researcher/upscaling.md", HEADING)["image"].GetSize() == (58, 58, 20)


def test_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    write_series(tmp_path / "cohort/a", lung(24).scan(solid(8)))
    (tmp_path / "cohort/clicks.csv").write_text(f"path,R,A,S\na,{','.join(map(str, CENTRE))}\n")
    assert run_commands("docs/researcher/batches.md", HEADING) == [0, 0]
    assert ctassist.read_scan(tmp_path / "results/upscaled/cases/case-0001/upscaled").upscaling
    assert run_python("docs/researcher/batches.md", "Reviewing a batch")["case"].state == "draft"


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "ctassist/weights/README.md"):
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_gpu_script_fails_on_a_device_that_gives_other_results(monkeypatch, capsys):
    """The CPU plays the GPU, and upscales 50 HU too high."""

    def on_both(run):
        monkeypatch.setenv("CTASSIST_DEVICE", "cpu")
        result = run()
        return result, replace(result, hu=result.hu + 50) if isinstance(result, ctassist.Scan) else result

    monkeypatch.delenv("CTASSIST_DATA", raising=False)
    monkeypatch.setattr(sys, "argv", ["gpu", "--quick"])
    monkeypatch.setenv("CTASSIST_DEVICE", "cpu")
    monkeypatch.setattr(gpu, "describe_device", lambda: "GPU (pretended)")
    monkeypatch.setattr(gpu, "on_both", on_both)
    assert gpu.main() == 1
    assert "at most 50 HU" in capsys.readouterr().out
