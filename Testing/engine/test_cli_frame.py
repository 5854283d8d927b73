"""What every command shares: help, and the ways in which it can stop."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from ctassist.cli import COMMANDS, main, upscale


def test_help_imports_no_library():
    code = (
        "import sys; from ctassist.cli import main\n"
        "try: main(['--help'])\n"
        "except SystemExit: print('numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True)
    assert output.endswith("False\n") and all(name in output for name in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_listed_command_exists(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: ctassist {command}" in capsys.readouterr().out


def wrapped(error):
    """pydicom raises a copy without the error's number."""
    copy = OSError("With tag (0010,0030) got exception")
    copy.__cause__ = error
    return copy


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (MemoryError(), "out of memory"),
        (RuntimeError("itkImportImageContainer.hxx:192: Failed to allocate memory for image."), "out of memory"),
        (wrapped(OSError(errno.ENOSPC, "full")), "disk is full"),
    ],
)
def test_a_failure_of_the_computer_is_one_line(error, cause, monkeypatch, capsys):
    def fail(_options):
        raise error

    monkeypatch.setattr(upscale, "_run", fail)
    assert main(["upscale", "ct.nrrd", "-o", "out.nrrd"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_bytes_that_are_no_text_are_refused_before_they_are_stored(capsys):
    assert main(["report", "ct.nrrd", "results", "--comment", "gr\udcf6\udcdfer"]) == 1
    assert "'comment' is not UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_without_torch_training_says_what_to_install(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "ctassist.evaluation.superres.report", raising=False)
    monkeypatch.delitem(sys.modules, "ctassist.evaluation.superres.trials", raising=False)
    assert main([command, "upscale", "--data", str(tmp_path)]) == 1
    assert "[train]" in capsys.readouterr().err
