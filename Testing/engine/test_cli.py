import csv
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk
from PIL import Image

import ctassist
from ctassist.cli import main
from ctassist.datasets import samples
from ctassist.metrics import dice
from support.scans import CENTRE, array_on, lung, offset, solid


def text(point):
    return ",".join(map(str, point))


def rows(folder):
    return list(csv.DictReader((folder / "nodules.csv").read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def run(tmp_path):
    sitk.WriteImage(lung(64).scan(solid(10), solid(7, 18, 0, 0)).to_sitk(), tmp_path / "ct.nrrd")
    return lambda *options: main(["nodule", str(tmp_path / "ct.nrrd"), "-o", str(tmp_path / "out"), *options])


def test_the_whole_real_series(chest_series, data, tmp_path):
    assert main(["nodule", str(chest_series), "--click", "-56.19,-86.35,-115.0", "-o", str(tmp_path)]) == 0
    ct = ctassist.read_scan(chest_series).to_sitk()
    found, truth = (array_on(sitk.ReadImage(p), ct) for p in (tmp_path / "nodules.seg.nrrd", data / samples.CHEST_MASK))
    assert dice(found, truth) >= 0.85
    (row,) = rows(tmp_path)
    assert row["side"] == "left"
    assert float(row["volume_mm3"]) == pytest.approx(6709, rel=0.15)
    assert (255, 194, 8) in [colour for _, colour in Image.open(tmp_path / "nodules.png").getcolors(2**24)]


@pytest.mark.parametrize(
    "click",
    [
        ["--click=-70.3,20.4,-310.2"],
        ["--click", "-70.3,20.4,-310.2"],
        ["--click", "-70.3,", "20.4,", "-310.2"],
        ["--click", "(-70.3, 20.4, -310.2)"],
        ["--click", "-70.3", "20.4", "-310.2"],
        ["--click", "-70.3 20.4 -310.2"],
    ],
)
def test_clicks_as_people_type_them(run, tmp_path, click):
    assert run(*click) == 0
    assert [float(rows(tmp_path / "out")[0][f"click_{axis}_mm"]) for axis in "ras"] == list(CENTRE)


@pytest.mark.parametrize("click", ["1,2", "-70,3,20,4,-310,2", "a,b,c", "1,2,nan", "-70,3 20"])
def test_an_ambiguous_click_is_refused(run, capsys, click):
    with pytest.raises(SystemExit):
        run("--click", click)
    assert "not three numbers" in capsys.readouterr().err


def test_a_refused_or_repeated_click_costs_only_itself(run, tmp_path, capsys):
    clicks = (CENTRE, offset(-18, 15, 0), offset(1, 1, 0), offset(18, 0, 0))
    assert run(*(f"--click={text(click)}" for click in clicks)) == 1
    output = capsys.readouterr()
    assert output.err == "Click 2: No nodule here. Clicks are RAS, not LPS. Add --force to segment anyway.\n"
    assert "Click 3: This nodule is already listed." in output.out
    assert [row["name"] for row in rows(tmp_path / "out")] == ["Nodule 1", "Nodule 4"]
    labels = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out" / "nodules.seg.nrrd"))
    assert set(labels.ravel()) == {0, 1, 4}


def test_earlier_results_are_replaced_only_on_request(run, tmp_path, capsys):
    assert run("--click", text(CENTRE)) == 0
    before = rows(tmp_path / "out")
    assert run("--click", text(offset(18, 0, 0))) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert rows(tmp_path / "out") == before
    assert run("--click", text(offset(18, 0, 0)), "--overwrite") == 0
    assert rows(tmp_path / "out") != before


def test_bad_weights_are_not_blamed_on_a_click(run, tmp_path, capsys):
    assert run("--click", text(CENTRE), "--weights", str(tmp_path / "ct.nrrd")) == 1
    assert capsys.readouterr().err.startswith("ctassist: ")


def test_without_data_the_demo_says_that_it_is_a_phantom(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("CTASSIST_DATA", raising=False)
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert "GENERATED PHANTOM" in capsys.readouterr().out
    assert float(rows(tmp_path)[0]["mean_diameter_mm"]) == pytest.approx(12, abs=0.6)


def test_help_imports_neither_torch_nor_slicer():
    command = [sys.executable, "-X", "importtime", "-m", "ctassist", "--help"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "slicer", "vtk"}


def test_another_programs_structure_set_is_never_replaced(tmp_path, capsys):
    (tmp_path / "rtstruct.dcm").write_bytes(b"the plan's own, begun in CTAssist")
    assert main(["optic", str(tmp_path), "-o", str(tmp_path), "--overwrite"]) == 1
    assert "is kept" in capsys.readouterr().err
