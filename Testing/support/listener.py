"""Taking a listener through its steps, and looking at its output folder."""

from ctassist import optic
from ctassist.batch import Worklist
from ctassist.batch.output.transfers import transfer_alerts
from ctassist.batch.settings import Settings
from ctassist.optic.export.read_folder import results_folder
from ctassist.transfer import outbox
from support.peers import (
    send,
)
from support.tables import read_csv


def deliver(listener, images, **options):
    assert {answer.Status for answer in send(listener.port, images, **options)} == {0}
    listener.work()


def alerts(out, case_id="case-0001"):
    return " ".join(transfer_alerts(out, [case.outcome for case in Worklist(out).cases]).get(case_id, ()))


def outcomes(out):
    return {row["case"]: row["outcome"] for row in read_csv(out / "results.csv")}


def review(out, case_id="case-0001"):
    """As a panel does."""
    worklist = Worklist(out)
    case = worklist.case(case_id)
    key, found = results_folder(case.folder).key(), optic.read_contours(case.folder, case.read_scan())
    optic.write_contours(case.folder, found.reviewed_by("Ann"), opened_key=key)
    worklist.write_back()


def due(out, to):
    """Lets a listener's outbox look once."""
    outbox.Outbox(out, Settings("optic").job, to, lambda series: False, lambda: None, print).send_due(0)
