"""`ctassist nodule` and `ctassist demo`."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctassist.cli.options import (
    Commands,
    add_data,
    add_input,
    add_output_folder,
    add_weights,
    point,
    read_input,
    require_new,
    say_written,
)
from ctassist.datasets import samples
from ctassist.errors import NoNoduleError
from ctassist.io.picture import NOTICE
from ctassist.nodule import phantom
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.assessment.finding import CONTRADICTION
from ctassist.nodule.assessment.jobs import Request, segment_all
from ctassist.nodule.export.folder import OUTPUTS, write_study
from ctassist.nodule.export.picture import summary
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.segmentation.doubts import DOUBTS


class _Correction(argparse.Action):
    """Changes the nodule of the --click before it."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        if not namespace.click:
            parser.error(f"{option} must follow the --click that it corrects")
        earlier = getattr(namespace.click[-1], self.dest)
        changes: Any = {self.dest: (*earlier, value) if isinstance(earlier, tuple) else value}
        namespace.click[-1] = replace(namespace.click[-1], **changes)


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("nodule", help="outline and measure lung nodules", allow_abbrev=False)
    add_input(parser)
    parser.add_argument(
        "--click",
        type=lambda text: Request(point(text)),
        action="append",
        required=True,
        metavar="R,A,S",
        help="a point in a nodule, in mm as Slicer shows it; once for each nodule",
    )
    for name, text in (("include", "belongs"), ("exclude", "does not belong")):
        help_text = f"a point that {text} to the nodule of the --click before it"
        parser.add_argument(f"--{name}", type=point, action=_Correction, metavar="R,A,S", help=help_text)
    parser.add_argument("--looseness", type=float, action=_Correction, help="of that nodule: -1 (tight) to 1 (loose)")
    add_output_folder(parser)
    parser.add_argument("--force", action="store_true", help="segment even where the network sees no nodule")
    add_weights(parser)
    parser.set_defaults(run=_run_nodule)

    parser = commands.add_parser("demo", help="segment an example nodule and write a picture")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo-output"), metavar="FOLDER")
    add_data(parser, required=False)
    parser.set_defaults(run=_run_demo)


def say_study(study: Assessment) -> None:
    for entry in study.entries:
        kind = TYPES[entry.type].lower() + ("" if entry.notes.type else " (suggested)")
        print(f"{entry.name}: {summary(entry.nodule)}, {kind}")
        lines = [f"Doubtful: {DOUBTS[doubt]}" for doubt in entry.nodule.doubts]
        lines += [
            CONTRADICTION * entry.lobe_contradicts_side,
            study.size_band(entry),
            study.comparison(study.link(entry)),
        ]
        for line in filter(None, lines):
            print(f"  {line}")
    for link in study.gone:
        print(f"Prior {link.before and link.before.name}: {study.comparison(link)}")
    print(study.status())


def _run_nodule(options: argparse.Namespace) -> int:
    require_new(options, OUTPUTS)
    scan = read_input(options)
    study, refusals = segment_all(scan, options.click, options.force, options.weights)
    for number, error in refusals.items():
        hint = " Clicks are RAS, not LPS. Add --force to segment anyway." if isinstance(error, NoNoduleError) else ""
        print(f"Click {number}: {error}{hint}", file=sys.stdout if error.kind == "already_listed" else sys.stderr)
    if study.entries:
        remarks = write_study(options.output, study, scan)
        say_study(study)
        say_written(options.output, OUTPUTS, remarks)
    return int(any(error.kind != "already_listed" for error in refusals.values()))


def _run_demo(options: argparse.Namespace) -> int:
    if options.data and (options.data / samples.CHEST_ARCHIVE).is_file():
        source, click = "LIDC-IDRI-0001 (CC BY 3.0)", samples.CHEST_CLICK_MM
        scan = samples.read_series(options.data / samples.CHEST_ARCHIVE)
    else:
        source, scan, click = "A GENERATED PHANTOM, not a patient", phantom.chest(), phantom.NODULE_CENTRE_MM
    print(f"Example: {source}.")
    study, _ = segment_all(scan, [Request(click)], False, None)
    remarks = write_study(options.output, study, scan, f"{source}. {NOTICE}")
    say_study(study)
    say_written(options.output, OUTPUTS, remarks)
    return 0
