"""transfers.json: how each case came over the network, and where its results went. It holds no patient's details."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ctassist.batch.output.outcome import Outcome
from ctassist.records import ADDED, Format

TRANSFERS = "transfers.json"
RECEIVED = "confidential-received"
"""The folder of the images that a listener has received."""
LATE = (
    "Images of this series came after the case was edited or reviewed, and are NOT part of it. "
    "To run it with them, move its folder out of cases/ and send the series again."
)
OUTDATED = "An earlier draft went to {to} at {time}, and no longer holds. Delete it there."
SHARED_UID = "Another case has this series' UID, under another patient or study. Check whose images these are."


@dataclass(frozen=True)
class Sent:
    """Results that a destination has acknowledged."""

    to: str
    time: str
    objects: str
    """A hash of their SOP Instance UIDs."""
    draft: str
    """The `Outcome.key` of the draft that they are, or were made from."""
    warning: str = ""
    """The statuses other than success with which it acknowledged them."""
    by_hand: bool = False
    """Not by a listener."""


@dataclass(frozen=True)
class Transfer:
    series: str = ""
    """The name of its folder among the received images. Empty for a case that was read from files."""
    shortfall: str = ""
    """Why its series may be incomplete."""
    has_late_images: bool = False
    forwards_draft: bool = False
    """It came while the listener had a destination."""
    sent: tuple[Sent, ...] = ()
    failure: str = ""
    """Why the last send failed."""
    shares_uid: bool = False

    def alerts(self, outcome: Outcome) -> tuple[str, ...]:
        """Words what a person must know or do."""
        outdated = [OUTDATED.format(to=each.to, time=each.time) for each in self.sent if each.draft != outcome.key]
        shared, late = SHARED_UID if self.shares_uid else "", LATE if self.has_late_images else ""
        return tuple(filter(None, (shared, self.shortfall, late, self.failure, *outdated)))

    def describe(self, outcome: Outcome) -> str:
        """Words the alerts, and the last send."""
        sent = [each for each in self.sent if each.draft == outcome.key]
        last = [f"Sent to {each.to} at {each.time}{warned(each.warning)}." for each in sent[-1:]]
        return " ".join([*self.alerts(outcome), *last])


FORMAT = Format(version=2, keys={Sent: {"warning": ADDED, "by_hand": ADDED}, Transfer: {"shares_uid": ADDED}})


def warned(warning: str) -> str:
    """Ends a sentence about a send."""
    return warning and f", and answered with the warning {warning}"


def read_transfers(output: Path) -> dict[str, Transfer]:
    """Returns the transfers of a batch by case ID. A case that was neither received nor sent has none."""
    if not (output / TRANSFERS).exists():
        return {}
    with FORMAT.reading((output / TRANSFERS).read_bytes(), output / TRANSFERS) as saved:
        return {case_id: FORMAT.from_json(Transfer, own) for case_id, own in saved["cases"].items()}


def write_transfers(output: Path, transfers: Mapping[str, Transfer]) -> None:
    """The caller holds the batch's folder."""
    FORMAT.write(output / TRANSFERS, {"cases": FORMAT.to_json(transfers)})


def transfer_alerts(output: Path, outcomes: Iterable[Outcome]) -> dict[str, tuple[str, ...]]:
    """Returns the alerts of the cases that have any, by case ID."""
    transfers = read_transfers(output)
    alerts = {outcome.id: transfers.get(outcome.id, Transfer()).alerts(outcome) for outcome in outcomes}
    return {case_id: own for case_id, own in alerts.items() if own}
