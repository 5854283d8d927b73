"""`ctassist evaluate`."""

import argparse
import pkgutil
from pathlib import Path

from ctassist.cli.options import Commands, add_chests, add_data, add_label_maps, add_weights, natural
from ctassist.files import replacing
from ctassist.training import naming_missing_packages

REPORTS = {
    "nodule": "ctassist.evaluation.nodule.report:evaluate_nodule",
    "nodule-ranges": "ctassist.evaluation.nodule.ranges:evaluate_ranges",
    "nodule-finder": "ctassist.evaluation.finder.report:evaluate_finder",
    "lobes": "ctassist.evaluation.lungs.report:evaluate_lobes",
    "optic": "ctassist.evaluation.optic.report:evaluate_optic",
    "skull-base": "ctassist.evaluation.skull_base.report:evaluate_skull_base",
    "mr": "ctassist.evaluation.mr.report:evaluate_mr",
    "upscale": "ctassist.evaluation.superres.report:evaluate_upscale",
}
"""Named, and imported only to run, since some need PyTorch."""


def add_commands(commands: Commands) -> None:
    jobs = commands.add_parser("evaluate").add_subparsers(dest="job", required=True)

    parser = _add_job(jobs, "nodule", passed=("data", "split", "weights", "seed", "output", "chests"))
    add_chests(parser)
    add_weights(parser)
    _add_split(parser)
    parser.add_argument("--seed", type=natural, default=0, help="of the clicks")

    parser = _add_job(jobs, "nodule-ranges", passed=("data", "split", "weights", "seed"))
    add_weights(parser)
    _add_split(parser)
    parser.add_argument("--seed", type=natural, default=0, help="of the clicks and the noise")

    parser = _add_job(jobs, "nodule-finder", passed=("data", "split", "weights", "output", "chests", "folds"))
    add_chests(parser)
    models = parser.add_mutually_exclusive_group()
    add_weights(models)
    models.add_argument("--folds", type=Path, metavar="FOLDER", help="cross-validate what 'train --fold' wrote there")
    _add_split(parser)

    parser = _add_job(jobs, "lobes", passed=("data", "split", "weights", "chests"))
    add_chests(parser, "with their lobes labelled")
    add_weights(parser)
    _add_split(parser)

    parser = _add_job(jobs, "optic", passed=("data", "folds", "with_atlas", "output"))
    parser.add_argument("folds", type=Path, nargs="+", metavar="FOLD", help="a folder from 'train optic --fold'")
    parser.add_argument("--no-atlas", dest="with_atlas", action="store_false", help="skip the slow baseline")

    parser = _add_job(jobs, "skull-base", passed=("data", "folds", "with_variations"))
    parser.add_argument("folds", type=Path, nargs="+", metavar="FOLD", help="a folder from 'train skull-base'")
    parser.add_argument("--no-variations", dest="with_variations", action="store_false", help="skip the varied scans")

    parser = _add_job(jobs, "mr", passed=("data", "label_maps", "weights", "seed"))
    add_label_maps(parser)
    add_weights(parser, "FOLDER")
    parser.add_argument("--seed", type=natural, default=0, help="of the generated scans, masses and turns")

    parser = _add_job(jobs, "upscale", passed=("data", "split", "weights"))
    add_weights(parser, "FOLDER")
    _add_split(parser)


def _add_job(jobs: Commands, job: str, passed: tuple[str, ...]) -> argparse.ArgumentParser:
    """`passed` names the options that the job's report function takes."""
    parser = jobs.add_parser(job)
    parser.set_defaults(run=_evaluate, passed=passed)
    add_data(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="also write the results there")
    return parser


def _add_split(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=["val", "test"], default="test")


@naming_missing_packages()
def _evaluate(options: argparse.Namespace) -> int:
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
    make_report = pkgutil.resolve_name(REPORTS[options.job])
    report = make_report(**{name: getattr(options, name) for name in options.passed})
    if options.output:
        with replacing(options.output / "report.md") as partial:
            partial.write_text(report + "\n", encoding="utf-8")
    print(report)
    return 0
