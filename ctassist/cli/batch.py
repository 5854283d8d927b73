"""`ctassist batch`."""

import argparse
import sys
from pathlib import Path

from ctassist.batch import output_folder
from ctassist.batch.case import FORMATS, JOBS
from ctassist.batch.run import run_batch
from ctassist.cli.options import Commands, add_mode, add_weights

OPTIONS = ("weights", "force", "prv_mm", "scale", "through_plane", "format")


def add_commands(commands: Commands) -> None:
    batch = commands.add_parser("batch", help="run a job over a folder tree or a table; the same command resumes it")
    batch.set_defaults(run=_run)
    jobs = batch.add_subparsers(dest="job", required=True)
    parsers = {job: jobs.add_parser(job) for job in JOBS}
    for job, parser in parsers.items():
        parser.add_argument("cases", type=Path, metavar="FOLDER_OR_TABLE")
        parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
        parser.add_argument(
            "--scheduler", metavar="ADDRESS", help="spread the cases over this dask scheduler's workers"
        )
        add_weights(parser, "FOLDER" if job == "optic" else "FILE")
    parsers["nodule"].add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    parsers["optic"].add_argument("--prv", dest="prv_mm", type=float, metavar="MM", help="add PRVs with this margin")
    add_mode(parsers["upscale"])
    parsers["upscale"].add_argument("--format", choices=FORMATS, default=FORMATS[0])


def _run(options: argparse.Namespace) -> int:
    chosen = {name: value for name, value in vars(options).items() if name in OPTIONS}
    result = run_batch(options.job, options.cases, options.output, scheduler=options.scheduler, **chosen)
    for outcome in result.outcomes:
        if outcome.status != "done":
            print(f"{outcome.id}: {outcome.status}. {outcome.message}", file=sys.stderr)
    print(f"{result} See {output_folder.TABLE} and {output_folder.SHEET}. All results are drafts.")
    return 0 if result.ok else 3
