"""`ctassist train` and `ctassist evaluate`."""

import argparse
from pathlib import Path

from ctassist.cli.options import Commands, add_data, add_mode, add_weights, positive_int
from ctassist.superres.mode import Mode

SWITCHES = {
    "nodule": ("spdd", "dpfm"),
    "optic": ("fusion", "dense_aspp", "sge", "hybrid_pooling", "deep_supervision", "feedback_passes"),
    "upscale": ("error_fusion", "error_reconstruction"),
}


def add_commands(commands: Commands) -> None:
    train = commands.add_parser("train", help="train a network; the same command resumes it")
    evaluate = commands.add_parser("evaluate", help="score weights on held-out patients")
    train.set_defaults(run=_train)
    evaluate.set_defaults(run=_evaluate)
    training, evaluating = (parser.add_subparsers(dest="job", required=True) for parser in (train, evaluate))
    for job in SWITCHES:
        _add_training_options(training.add_parser(job), job)
        _add_evaluation_options(evaluating.add_parser(job), job)


def _add_training_options(parser: argparse.ArgumentParser, job: str) -> None:
    add_data(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs", job), metavar="FOLDER")
    parser.add_argument("--preset", choices=["shipped", "paper"], default="shipped")
    parser.add_argument("--steps", type=positive_int, help="the length of the whole schedule (default: the preset's)")
    parser.add_argument("--minutes", type=float, help="pause after this long")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", choices=SWITCHES[job], action="append", default=[], help="switch this part off")
    if job == "upscale":
        add_mode(parser)
    if job == "optic":
        parser.add_argument("--fold", type=int, choices=range(3), help="leave this fold's patients out")
        parser.add_argument("--start-from", type=Path, metavar="FOLDER", help="fine-tune these weights")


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
        parser.add_argument("--seed", type=int, default=0, help="of the clicks")


def _train(options: argparse.Namespace) -> int:
    from ctassist.training.nodule.recipes import train_nodule
    from ctassist.training.optic.recipes import train_optic
    from ctassist.training.superres.recipes import train_upscale

    settings = {key: getattr(options, key) for key in ("preset", "steps", "minutes", "seed", "without")}
    if options.job == "nodule":
        path = train_nodule(options.data, options.output, **settings)
    elif options.job == "optic":
        path = train_optic(options.data, options.output, fold=options.fold, start_from=options.start_from, **settings)
    else:
        path = train_upscale(options.data, options.output, Mode(options.scale, options.through_plane), **settings)
    print(f"Wrote {path}." if path else "Paused. Run the same command to go on.")
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from ctassist.training.nodule.report import evaluate_nodule
    from ctassist.training.optic.report import evaluate_optic
    from ctassist.training.superres.report import evaluate_upscale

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
