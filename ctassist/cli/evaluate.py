"""`ctassist evaluate`."""

import argparse
from pathlib import Path

from ctassist.cli.options import Commands, add_data, add_weights, natural


def add_commands(commands: Commands) -> None:
    evaluate = commands.add_parser("evaluate", help="score weights on held-out patients")
    evaluate.set_defaults(run=_evaluate)
    jobs = evaluate.add_subparsers(dest="job", required=True)
    for job in ("nodule", "optic", "upscale"):
        _add_evaluation_options(jobs.add_parser(job), job)


def _add_evaluation_options(parser: argparse.ArgumentParser, job: str) -> None:
    add_data(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="also write the results there")
    if job == "optic":
        parser.add_argument("folds", type=Path, nargs="+", metavar="FOLD", help="a folder from 'train optic --fold'")
        parser.add_argument("--no-atlas", dest="atlas", action="store_false", help="skip the slow baseline")
        return
    add_weights(parser, "FILE" if job == "nodule" else "FOLDER")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    if job == "nodule":
        parser.add_argument("--seed", type=natural, default=0, help="of the clicks")


def _evaluate(options: argparse.Namespace) -> int:
    from ctassist.evaluation.nodule.report import evaluate_nodule
    from ctassist.evaluation.optic.report import evaluate_optic
    from ctassist.evaluation.superres.report import evaluate_upscale

    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
    if options.job == "nodule":
        report = evaluate_nodule(options.data, options.split, options.weights, options.seed, options.output)
    elif options.job == "optic":
        report = evaluate_optic(options.data, options.folds, options.atlas, options.output)
    else:
        report = evaluate_upscale(options.data, options.split, options.weights)
    if options.output:
        (options.output / "report.md").write_text(report + "\n", encoding="utf-8")
    print(report)
    return 0
