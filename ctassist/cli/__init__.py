"""The `ctassist` command. Nothing here imports torch before a command needs it."""

import argparse
import re
import sys
from collections.abc import Sequence

import ctassist
from ctassist.cli import nodule, optic, training, upscale


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ctassist",
        description="Lung nodules, the optic pathway and upscaling, for CT. Research software: review every result.",
    )
    parser.add_argument("--version", action="version", version=ctassist.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (nodule, optic, upscale, training):
        module.add_commands(commands)
    options = parser.parse_args(_join_clicks(sys.argv[1:] if arguments is None else arguments))
    try:
        return int(options.run(options))
    except (ctassist.InputError, OSError) as error:
        print(f"ctassist: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ctassist: cancelled.", file=sys.stderr)
        return 130


def _is_incomplete(argument: str) -> bool:
    return argument.startswith("--click=") and len(re.findall(r"[.\d]+", argument)) < 3


def _join_clicks(arguments: Sequence[str]) -> list[str]:
    """argparse takes '-56,-86,-115' for an option, and the shell splits '-56, -86, -115' into three."""
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] == "--click":
            joined[-1] += f"={argument}"
        elif joined and _is_incomplete(joined[-1]) and re.match(r"[-+]?\.?\d|,", argument):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined
