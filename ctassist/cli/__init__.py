"""The `ctassist` command: finding the command that was typed, running it, and saying why it stopped."""

import argparse
import importlib
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import ctassist

COMMANDS = {
    "nodule": ("nodule", "outline and measure lung nodules"),
    "demo": ("nodule", "segment an example nodule and write a picture"),
    "report": ("report", "describe, compare and sign off nodules"),
    "optic": ("optic", "contour the optic pathway, the brainstem and other organs of the head"),
    "upscale": ("upscale", "make pixels finer, or slices thinner"),
    "batch": ("batch", "run a job over a folder tree or a table; the same command resumes it"),
    "listen": ("listen", "receive CT series by DICOM, and run a job on each"),
    "send": ("send", "send a structure set, or signed nodule results, by DICOM"),
    "share": ("share", "copy results for passing on, without the patient's details"),
    "train": ("train", "train on your own contours; the same command resumes it"),
    "evaluate": ("evaluate", "score weights on held-out patients"),
}
"""Each command's module in this package, and its line of help. Only the module that is needed is imported."""
SHORT_COMMANDS = {"nodule", "demo", "report", "optic"}
POINT_OPTIONS = {
    "--click": 3,
    "--include": 3,
    "--exclude": 3,
    "--from": 3,
    "--to": 3,
    "--at": 3,
    "--chiasm-at": 3,
    "--diameter": 6,
}
"""The options that take coordinates, and how many."""


class Terminated(BaseException):
    """The process got SIGTERM. Raising it lets workers be stopped and half-written files be removed."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit code."""
    # A Windows console that is redirected to a file cannot encode every name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _join_points(sys.argv[1:] if arguments is None else arguments)
    try:
        with _raising_on_sigterm():
            options = _parser(arguments[0] if arguments else "").parse_args(arguments)
            _require_text(options)
            if arguments[0] not in SHORT_COMMANDS:
                return int(options.run(options))
            from ctassist.inference.device import short_run

            with short_run():
                return int(options.run(options))
    except KeyboardInterrupt:
        return _fail("cancelled.", 128 + signal.SIGINT)
    except Terminated:
        return _fail("stopped.", 128 + signal.SIGTERM)
    except Exception as error:
        from ctassist.errors import InputError
        from ctassist.errors.system import as_refusal
        from ctassist.worker.child import WorkerError

        refusal = as_refusal(error)
        if refusal is None and not isinstance(error, InputError | OSError | WorkerError):
            raise
        return _fail(str(refusal or error), 1)


def _parser(typed: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ctassist",
        description="Lung nodules, the optic pathway and upscaling, for CT. Research software: review every result.",
    )
    parser.add_argument("--version", action="version", version=ctassist.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    if typed in COMMANDS:
        module, _ = COMMANDS[typed]
        importlib.import_module(f"ctassist.cli.{module}").add_commands(commands)
    else:
        for name, (_, help_text) in COMMANDS.items():
            commands.add_parser(name, help=help_text)
    return parser


def _fail(message: str, code: int) -> int:
    print(f"ctassist: {message}", file=sys.stderr)
    return code


@contextmanager
def _raising_on_sigterm() -> Iterator[None]:
    def terminate(*_: object) -> NoReturn:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _require_text(options: argparse.Namespace) -> None:
    """Refuses bytes that are no text, which Python hands on as surrogates. Only the path of a scan may hold them."""
    from ctassist.errors import InputError

    for name, value in vars(options).items():
        for part in value if isinstance(value, list) else [value]:
            is_checked = isinstance(part, str | os.PathLike) and name not in ("input", "prior", "cases")
            if is_checked and re.search("[\ud800-\udfff]", str(part)):
                raise InputError("not_text", name=name.replace("_", "-"))


def _join_points(arguments: Sequence[str]) -> list[str]:
    """Makes one argument of each point option and its numbers.

    argparse takes '-56,-86,-115' for an option, and the shell splits '-56, -86, -115' into three.
    """
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in POINT_OPTIONS:
            joined[-1] += f"={argument}"
        elif joined and _lacks_numbers(joined[-1]) and re.match(r"[-+\u2212]?\.?\d|,", argument):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


def _lacks_numbers(argument: str) -> bool:
    return len(re.findall(r"[.\d]+", argument)) < POINT_OPTIONS.get(argument.partition("=")[0], 0)
