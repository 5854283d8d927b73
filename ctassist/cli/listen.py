"""`ctassist listen`."""

import argparse
import math
from pathlib import Path

from ctassist.batch.settings import JobName, Settings
from ctassist.cli import Terminated
from ctassist.cli.batch import add_job_options, job_options
from ctassist.cli.options import Commands, natural, positive_int
from ctassist.cli.peers import add_destination, add_title, destination_of, require_together
from ctassist.transfer.inbox import Limits
from ctassist.transfer.listener import QUIET_S, Options, listening
from ctassist.transfer.log import print_line
from ctassist.transfer.parcel import SENT
from ctassist.transfer.peers import AllowedCaller, checked_title, server_tls
from ctassist.transfer.receiver import Access

PORT = 11112
HELP = {
    JobName.NODULE: "search each chest that arrives",
    JobName.OPTIC: "contour each head that arrives",
    JobName.UPSCALE: "upscale each scan that arrives",
}


def add_commands(commands: Commands) -> None:
    listen = commands.add_parser("listen")
    listen.set_defaults(run=_run)
    jobs = listen.add_subparsers(dest="job", required=True)
    for job, help_text in HELP.items():
        parser = jobs.add_parser(job.value, help=help_text)
        parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
        add_job_options(parser, job)
        _add_receiving(parser)
        _add_limits(parser)
        if job in SENT:
            add_destination(parser, required=False)


def _add_receiving(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("receiving")
    group.add_argument("--port", type=_port, default=PORT, help="default: %(default)s; 0 takes a free one")
    add_title(group)
    group.add_argument("--bind", metavar="ADDRESS", help="listen here, not on loopback; it needs --allow")
    help_text = "a caller that may send; give it once for each"
    group.add_argument("--allow", action="append", default=[], metavar="TITLE@ADDRESS", help=help_text)
    help_text = "how long a series must be quiet (default: %(default)g)"
    group.add_argument("--quiet-seconds", type=_seconds, default=QUIET_S, metavar="SECONDS", help=help_text)
    group.add_argument("--keep-days", type=positive_int, metavar="DAYS", help="delete received images after this long")
    group.add_argument("--tls-cert", type=Path, metavar="PEM", help="accept only TLS, with this certificate")
    group.add_argument("--tls-key", type=Path, metavar="PEM", help="its key, if that is a file of its own")
    group.add_argument("--tls-ca", type=Path, metavar="PEM", help="demand a certificate that these authorities signed")


def _add_limits(parser: argparse.ArgumentParser) -> None:
    group, usual, help_text = parser.add_argument_group("limits"), Limits(), "default: %(default)s"
    group.add_argument("--max-image-mb", type=positive_int, default=usual.image_mb, metavar="MB", help=help_text)
    group.add_argument("--max-series-mb", type=positive_int, default=usual.series_mb, metavar="MB", help=help_text)
    rate = usual.images_per_minute
    group.add_argument("--max-images-per-minute", type=positive_int, default=rate, metavar="COUNT", help=help_text)
    group.add_argument("--min-free-mb", type=natural, default=usual.free_mb, metavar="MB", help=help_text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port, from 0 to 65535")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def _run(options: argparse.Namespace) -> int:
    require_together(options, "tls_key", "tls_cert")
    require_together(options, "tls_ca", "tls_cert")
    tls = options.tls_cert and server_tls(options.tls_cert, options.tls_key, options.tls_ca)
    callers = tuple(map(AllowedCaller.parse, options.allow))
    access = Access(options.port, options.bind, callers, checked_title(options.title), tls)
    limits = Limits(options.max_image_mb, options.max_series_mb, options.max_images_per_minute, options.min_free_mb)
    chosen = Options(access, options.quiet_seconds, limits, destination_of(options), options.keep_days)
    settings = Settings(options.job, **job_options(options))
    with listening(options.output.expanduser().resolve(), settings, chosen, print_line) as listener:
        try:
            listener.run()
        except (KeyboardInterrupt, Terminated):
            print_line("Stopped. The next start finishes what was received.")
    return 0
