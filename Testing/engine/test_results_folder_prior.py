"""A results folder that holds its prior's: the two change together or not at all."""

import os
import shutil
from pathlib import Path

import pytest

from ctassist import InputError, nodule
from ctassist.cli import main
from ctassist.nodule import ScanWorksheet
from ctassist.nodule.export import folder as writing
from ctassist.nodule.export.read_folder import results_folder
from support.nodule_folder import click_first_nodule, files, report, two_nodules
from support.scans import lung, solid
from support.tables import read_csv


@pytest.fixture(scope="module")
def first_results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    click_first_nodule(two_nodules(), folder / "ct", folder / "out")
    return folder


@pytest.fixture
def out(first_results, tmp_path, monkeypatch):
    shutil.copytree(first_results, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    click_first_nodule(two_nodules(seed=1), Path("then"), Path("out/prior"))
    return tmp_path / "out"


@pytest.fixture
def pair():
    """Two worksheets of another patient."""
    return [ScanWorksheet(lung(24).scan(solid(6), seed=seed)) for seed in (2, 3)]


def scans(out):
    return [results_folder(folder).scan_key() for folder in (out / "prior", out)]


def test_a_full_disk_changes_neither(out, pair, monkeypatch):
    def fill_the_disk(path, *_):
        if path.parent.name != "prior":
            raise OSError(28, "No space left on device")

    before = files(out)
    monkeypatch.setattr(writing, "write_report", fill_the_disk)
    with pytest.raises(InputError, match="is full"):
        nodule.write_results(out, pair[0], prior=pair[1])
    assert files(out) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_rename_leaves_one_patient(out, pair):
    states, rename = [scans(out), [worksheet.scan.content_key for worksheet in reversed(pair)]], Path.replace
    seen = []
    for renames in range(0, 40, 3):
        folder = shutil.copytree(out, out.with_name(f"killed-{renames}"))
        if not (child := os.fork()):
            left = iter(range(renames))
            Path.replace = lambda *ends, left=left: os._exit(9) if next(left, None) is None else rename(*ends)
            try:
                nodule.write_results(folder, pair[0], prior=pair[1])
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        seen.append(states.index(scans(folder)))
        assert results_folder(folder).is_as_written() and results_folder(folder / "prior").is_as_written()
    assert seen == sorted(seen) and set(seen) == {0, 1}


def test_another_patient_does_not_replace_only_one_of_them(out, pair):
    before = files(out)
    for folder in (out, out / "prior"):
        with pytest.raises(InputError, match="another CT"):
            nodule.write_results(folder, pair[0])
    assert files(out) == before


@pytest.mark.parametrize("is_at_hand", [True, False])
def test_the_later_exports_follow_an_edit_to_the_prior(out, is_at_hand):
    assert report("--prior=then", "--interval=200") == 0 and report("--confirm") == 0
    assert read_csv(out / "nodules.csv")[0]["comparison"] == "matched"
    if not is_at_hand:
        (out / "confidential-nodule-source.json").unlink()
    assert main(["report", "then", "out/prior", "--delete"]) == 0
    if is_at_hand:
        assert read_csv(out / "nodules.csv")[0]["comparison"] == "proposed new"
    else:
        assert not [*out.glob("*.csv"), *out.glob("*.html"), *out.glob("*.dcm")]
