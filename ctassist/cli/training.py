"""`ctassist train` and `ctassist evaluate`."""

import argparse
from pathlib import Path

from ctassist.cli.options import Commands, add_data, add_weights, positive_int


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a network; the same command resumes it")
    parser.add_argument("job", choices=["nodule"])
    add_data(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/nodule"), metavar="FOLDER")
    parser.add_argument("--preset", choices=["shipped", "paper"], default="shipped")
    parser.add_argument("--steps", type=positive_int, help="the length of the whole schedule (default: the preset's)")
    parser.add_argument("--minutes", type=float, help="pause after this long")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-spdd", dest="spdd", action="store_false", help="downsample by max pooling")
    parser.add_argument("--no-dpfm", dest="dpfm", action="store_false", help="concatenate the skips")
    parser.set_defaults(run=_train)

    parser = commands.add_parser("evaluate", help="score weights on held-out patients")
    parser.add_argument("job", choices=["nodule"])
    add_data(parser, required=True)
    add_weights(parser)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--seed", type=int, default=0, help="of the clicks")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="also write each case, and pictures")
    parser.set_defaults(run=_evaluate)


def _train(options: argparse.Namespace) -> int:
    from ctassist.training.nodule.recipes import train_nodule

    settings = {key: getattr(options, key) for key in ("preset", "steps", "minutes", "seed", "spdd", "dpfm")}
    path = train_nodule(options.data, options.output, **settings)
    print(f"Wrote {path}." if path else "Paused. Run the same command to go on.")
    return 0


def _evaluate(options: argparse.Namespace) -> int:
    from ctassist.training.nodule.report import evaluate_nodule

    print(evaluate_nodule(options.data, options.split, options.weights, options.seed, options.output))
    return 0
