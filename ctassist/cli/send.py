"""`ctassist send`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ctassist.batch import Worklist
from ctassist.batch.output.transfers import Transfer, read_transfers, warned
from ctassist.batch.received import refresh_summary
from ctassist.batch.settings import JobName, absolute
from ctassist.batch.worklist import batch_of
from ctassist.cli.batch import SOME_CASES_NOT_DONE
from ctassist.cli.options import Commands
from ctassist.cli.peers import add_destination, add_title, destination_of
from ctassist.errors import InputError
from ctassist.transfer.log import silencing_libraries
from ctassist.transfer.outbox import send_case
from ctassist.transfer.parcel import SENT, Parcel, read_parcel, results_of
from ctassist.transfer.peers import Destination
from ctassist.transfer.sender import send_objects

WHAT = {JobName.NODULE: "the signed nodule results", JobName.OPTIC: "the structure set, as unapproved,"}


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("send")
    parser.set_defaults(run=_run)
    parser.add_argument("results", type=Path, metavar="FOLDER", help="a results folder, or a batch's output folder")
    add_title(parser)
    add_destination(parser, required=True)


def _run(options: argparse.Namespace) -> int:
    to, folder = destination_of(options), absolute(options.results)
    assert to
    batch = batch_of(folder)
    with silencing_libraries(print):
        if batch == folder:
            return _send_batch(folder, to)
        _send_folder(folder, batch, to)
    return 0


def _send_folder(folder: Path, batch: Path | None, to: Destination) -> None:
    """Sends also what was sent before."""
    if not folder.is_dir():
        raise InputError("not_a_results_folder" if folder.exists() else "not_found", path=str(folder))
    found = {job: results_of(folder, job) for job in SENT}
    jobs = [job for job, results in found.items() if results.files(results.layout.masks)]
    if not jobs:
        raise InputError("nothing_to_send", path=str(folder))
    for job in reversed(jobs):  # Unsigned nodules do not hold up a structure set in the same folder.
        if batch:
            try:
                sent = send_case(batch, folder.name, job, to)
                warning = sent.warning if sent else ""
            finally:
                _show_in_summary(batch)
        else:
            warning = send_objects(read_parcel(folder, job).objects, to)
        print(f"Sent {WHAT[job]} to {to}{warned(warning)}.")


def _send_batch(output: Path, to: Destination) -> int:
    """Sends what this destination does not have yet."""
    worklist, transfers, count, failed = Worklist(output), read_transfers(output), 0, 0
    cases = [case for case in worklist.cases if case.state]
    for case in cases:
        try:
            is_wanted = partial(_is_new, transfers.get(case.id, Transfer()), to)
            sent = send_case(output, case.id, worklist.job, to, is_wanted)
            count += sent is not None
            if sent and sent.warning:
                print(f"{case.id}: sent{warned(sent.warning)}.", file=sys.stderr)
        except InputError as error:
            failed += error.kind not in ("unsigned_not_sent", "incomplete_not_sent")
            print(f"{case.id}: not sent. {error}", file=sys.stderr)
    _show_in_summary(output)
    print(f"Sent {count} of {len(cases)} cases to {to}. Those that it had already were left out.")
    return SOME_CASES_NOT_DONE if failed else 0


def _is_new(transfer: Transfer, to: Destination, parcel: Parcel) -> bool:
    return not any((sent.to, sent.objects) == (str(to), parcel.key) for sent in transfer.sent)


def _show_in_summary(output: Path) -> None:
    try:
        for remark in refresh_summary(output):
            print(remark)
    except InputError as error:
        print(f"The batch's summary does not show this yet. {error}", file=sys.stderr)
