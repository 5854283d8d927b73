"""The options that `ctassist listen` and `ctassist send` share."""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ctassist.errors import InputError
from ctassist.transfer.peers import TITLE, Destination, checked_title, client_tls


def add_title(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--title", default=TITLE, help="CTAssist's own AE title (default: %(default)s)")


def add_destination(parser: argparse.ArgumentParser, required: bool) -> None:
    group = parser.add_argument_group("sending")
    names = ("--send-to", "--to") if required else ("--send-to",)
    group.add_argument(*names, required=required, metavar="TITLE@HOST:PORT", help="where results go")
    group.add_argument("--send-tls-ca", type=Path, metavar="PEM", help="use TLS, and trust only these authorities")
    group.add_argument("--send-tls-cert", type=Path, metavar="PEM", help="the certificate to show the destination")
    group.add_argument("--send-tls-key", type=Path, metavar="PEM", help="its key, if that is a file of its own")


def destination_of(options: argparse.Namespace) -> Destination | None:
    require_together(options, "send_tls_key", "send_tls_cert", "send_tls_ca", "send_to")
    if getattr(options, "send_to", None) is None:
        return None
    tls = options.send_tls_ca and client_tls(options.send_tls_cert, options.send_tls_key, options.send_tls_ca)
    return replace(Destination.parse(options.send_to), tls=tls, calling_title=checked_title(options.title))


def require_together(options: argparse.Namespace, *names: str) -> None:
    """Each of these options needs the next. One that was ignored could leave a connection without TLS."""
    for name, other in pairwise(names):
        if getattr(options, name, None) and not getattr(options, other):
            raise InputError("needs_option", option=_typed(name), other=_typed(other))


def _typed(name: str) -> str:
    return f"--{name.replace('_', '-')}"
