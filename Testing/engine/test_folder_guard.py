"""Whatever is done to a results folder, in whatever order, nothing that a person signed or wrote in it is lost."""

import contextlib
import random
import zipfile

import pytest

from ctassist import InputError
from ctassist.io.results_folder import FolderLayout, NewResults, ResultsFolder, ResultsState

LAYOUT = FolderLayout(
    record="record.json",
    masks=("mask",),
    exports=("report",),
    source="source.json",
    archive_prefix="signed",
    require_known=lambda saved, path: None,
    signed_at=lambda saved: saved["signed_at"],
    inspect_earlier=lambda folder: {}["no release wrote this"],
)


def everything(path):
    """Each file's bytes, and those of the files in archives."""
    found = {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}
    for name in [name for name in found if name.suffix == ".zip"]:
        with zipfile.ZipFile(path / name) as archive:
            found |= {name / inner: archive.read(inner) for inner in archive.namelist()}
    return found


def contents(text, state, opened, fails=False):
    def write_files(new):
        (new / "mask").write_bytes(b"mask " + text)
        if fails:
            raise OSError(28, "No space left on device")
        (new / "report").write_bytes(text)
        return []

    # Every signature falls in one second, so that the archives' names must differ by more than their time.
    signed_at = "2027-01-01T12:00:00" if state is ResultsState.REVIEWED else ""
    return NewResults({"scan": "a", "signed_at": signed_at}, state, write_files, opened=opened)


@pytest.mark.parametrize("seed", range(8))
def test_nothing_signed_or_written_by_hand_is_lost(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    choose, top = random.Random(seed).choice, ResultsFolder(tmp_path / "out", LAYOUT)
    precious, has_work = set(), {}
    with top.changing() as change:
        for folder in (top, top.prior):
            change.write(folder, contents(b"first", ResultsState.DRAFT, None))
    for step in range(30):
        folder, text, before = choose([top, top.prior]), f"step {step}".encode(), everything(top.path)
        action = choose(["run", "save", "save", "fail", "withdraw", "mask", "report"])
        if action in ("mask", "report"):
            if action == "report" and (folder.path / action).exists():
                precious.discard((folder.path / action).read_bytes())  # The person themselves writes over it.
                precious.add(text)
            if (folder.path / action).exists():
                (folder.path / action).write_bytes(text)
                has_work[folder.path] = has_work.get(folder.path) or action == "mask"
            continue
        state = ResultsState.DRAFT if action == "run" else choose([ResultsState.EDITED, ResultsState.REVIEWED])
        is_done = False
        with contextlib.suppress(InputError):
            with folder.changing() as change:
                if action == "withdraw":
                    change.withdraw(folder)
                else:
                    change.write(
                        folder, contents(text, state, None if action == "run" else folder.key(), action == "fail")
                    )
            is_done = True
        assert is_done or (action in ("run", "fail") and everything(top.path) == before)
        assert not (action == "run" and is_done and has_work.get(folder.path))
        if action == "save":
            assert (folder.state(), folder.is_as_written()) == (state, True)
            has_work[folder.path] = True
            precious |= {text} if state is ResultsState.REVIEWED else set()
        assert precious <= set(everything(top.path).values())
