"""`ctassist batch`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ctassist.batch import run_batch
from ctassist.batch.jobs.catalogue import JOBS
from ctassist.batch.output.outcome import Status
from ctassist.batch.output.summary import CONTACT_SHEET, TABLE
from ctassist.batch.settings import JobName, VolumeFormat
from ctassist.cli.optic import add_optic_options
from ctassist.cli.options import Commands, add_find, add_names, add_spacing, add_weights

SOME_CASES_NOT_DONE = 3
OPTION_OF = {"prv_mm": "prv"}


def add_commands(commands: Commands) -> None:
    batch = commands.add_parser("batch")
    batch.set_defaults(run=_run)
    jobs = batch.add_subparsers(dest="job", required=True)

    _add_job(jobs, JobName.NODULE, "outline and measure the nodules at each case's clicks, or find them")
    _add_job(jobs, JobName.OPTIC, "contour the optic pathway of each head")
    _add_job(jobs, JobName.UPSCALE, "upscale each scan")


def add_job_options(parser: argparse.ArgumentParser, job: JobName) -> None:
    """Adds the options that change a job's results."""
    add_weights(parser, "FOLDER" if job is JobName.OPTIC else "FILE")
    if job is JobName.NODULE:
        add_find(parser)
        parser.add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    elif job is JobName.OPTIC:
        add_optic_options(parser)
    else:
        add_spacing(parser)
        parser.add_argument("--format", choices=[choice.value for choice in VolumeFormat], default=VolumeFormat.NRRD)


def job_options(options: argparse.Namespace) -> dict[str, Any]:
    """Returns those options by their Python names."""
    return {name: getattr(options, OPTION_OF.get(name, name)) for name in ("weights", *JOBS[options.job].options)}


def _add_job(jobs: Commands, job: JobName, help_text: str) -> argparse.ArgumentParser:
    parser = jobs.add_parser(job.value, help=help_text)
    parser.add_argument("cases", type=Path, metavar="FOLDER_OR_TABLE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--keep-folder-names", action="store_true", help="name the cases after their paths: only for anonymous cohorts"
    )
    if job is not JobName.UPSCALE:
        add_names(parser, "nodule" if job is JobName.NODULE else "a structure in the references,")
        parser.add_argument("--compare-with", type=Path, metavar="FOLDER", help="an earlier batch of these cases")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the cases over this dask scheduler's workers")
    add_job_options(parser, job)
    return parser


def _run(options: argparse.Namespace) -> int:
    given = job_options(options) | {name: getattr(options, name) for name in ("scheduler", "keep_folder_names")}
    if options.job != JobName.UPSCALE:
        given |= {"names": dict(options.name or ()), "compare_with": options.compare_with}
    result = run_batch(options.job, options.cases, options.output, **given)
    for outcome in result.outcomes:
        if outcome.status not in (Status.DONE, Status.SKIPPED):
            print(f"{outcome.id}: {outcome.status}. {outcome.message}", file=sys.stderr)
    print(*result.remarks, f"{result} See {TABLE} and {CONTACT_SHEET}. New results are drafts.", sep="\n")
    return 0 if result.ok else SOME_CASES_NOT_DONE
