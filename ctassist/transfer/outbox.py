"""Sends the cases of a batch. What is still to go is worked out from their folders and transfers.json."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pynetdicom.association import Association

from ctassist.batch.output.case_folder import CASES, read_outcome
from ctassist.batch.output.output_folder import holding
from ctassist.batch.output.transfers import TRANSFERS, Sent, Transfer, read_transfers, warned, write_transfers
from ctassist.batch.received import WAIT_S
from ctassist.batch.settings import JobName
from ctassist.errors import InputError
from ctassist.files import modified
from ctassist.io.results_folder import ResultsState
from ctassist.transfer import connections
from ctassist.transfer.log import Log, without_details
from ctassist.transfer.parcel import Parcel, read_parcel, results_of
from ctassist.transfer.peers import Destination
from ctassist.transfer.sender import send_objects

POLL_S = 1.0
FIRST_RETRY_S, LAST_RETRY_S = 5, 600
NOT_SENT = "NOT SENT. {}"
SEE_LOG = "The listener's log says why."


def send_case(
    output: Path,
    case_id: str,
    job: JobName,
    to: Destination,
    is_wanted: Callable[[Parcel], bool] = lambda parcel: True,
    on_connect: Callable[[Association], None] = lambda association: None,
    by_hand: bool = True,
) -> Sent | None:
    """Sends a case's results if they are wanted, and records how that went."""
    folder = output / CASES / case_id
    # In this order, a draft that is replaced meanwhile is at worst reported as outdated when it is not.
    outcome, parcel = read_outcome(folder), read_parcel(folder, job)
    if not is_wanted(parcel):
        return None
    if _is_held_back(read_transfers(output).get(case_id, Transfer()), parcel.state):
        raise InputError("incomplete_not_sent")
    try:
        warning = send_objects(parcel.objects, to, on_connect)
    except InputError as error:
        _note_failure(output, case_id, str(error))
        raise
    now = datetime.now().astimezone().isoformat(" ", "seconds")
    sent = Sent(str(to), now, parcel.key, outcome.key if outcome else "", warning, by_hand)
    _change(output, case_id, lambda transfer: replace(transfer, sent=(*transfer.sent, sent), failure=""))
    return sent


def _is_held_back(transfer: Transfer, state: ResultsState) -> bool:
    """Tells whether results may be of a part of their series. Those leave only once a person has reviewed them."""
    return bool(transfer.shortfall or transfer.has_late_images) and state is not ResultsState.REVIEWED


def _note_failure(output: Path, case_id: str, cause: str) -> None:
    _change(output, case_id, lambda transfer: replace(transfer, failure=NOT_SENT.format(cause)))


def _change(output: Path, case_id: str, change: Callable[[Transfer], Transfer]) -> None:
    with holding(output, WAIT_S):
        transfers = read_transfers(output)
        earlier = transfers.get(case_id, Transfer())
        if change(earlier) != earlier:
            write_transfers(output, transfers | {case_id: change(earlier)})


class Outbox:
    """Sends a listener's cases as they fall due. It has its own thread, so that a slow destination holds up no case."""

    def __init__(
        self,
        output: Path,
        job: JobName,
        to: Destination,
        is_busy: Callable[[str], bool],
        on_change: Callable[[], None],
        log: Log,
    ) -> None:
        self._output, self._job, self._to = output, job, to
        self._is_busy, self._on_change, self._log = is_busy, on_change, log
        self._seen: dict[str, object] = {}
        """Each case's record time and transfer when nothing was left to send. It is passed over until they change."""
        self._retries: dict[str, tuple[float, float]] = {}
        """When each is next tried, and how long it has to wait for that."""
        self._association: Association | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Outbox":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(POLL_S)  # A send that is under way may just end.
        if self._association:
            connections.cut(self._association)
        self._thread.join(POLL_S)

    def send_due(self, now: float) -> None:
        for case_id, transfer in read_transfers(self._output).items():
            if self._stopped.is_set() or now < self._retries.get(case_id, (now, 0))[0]:
                continue
            before = modified(self._output / TRANSFERS)
            try:
                self._send_if_due(case_id, transfer)
                self._retries.pop(case_id, None)
            except Exception as error:
                self._put_off(case_id, now, error)
            if modified(self._output / TRANSFERS) != before:
                self._on_change()

    def _send_if_due(self, case_id: str, transfer: Transfer) -> None:
        def is_wanted(parcel: Parcel) -> bool:
            # Earlier sends of this round took time, in which the case may have been made anew.
            return self._is_due(parcel, transfer) and self._is_due(parcel, read_transfers(self._output)[case_id])

        results = results_of(self._output / CASES / case_id, self._job)
        stamp = modified(results.path / results.layout.record), transfer
        if self._seen.get(case_id) == stamp or not stamp[0] or self._is_busy(transfer.series):
            return
        if self._is_forwarded(results.state(), transfer):
            sent = send_case(
                self._output, case_id, self._job, self._to, is_wanted, self._note_connection, by_hand=False
            )
            if sent:
                self._log(f"{case_id}: sent to {self._to}{warned(sent.warning)}.")
            elif self._is_busy(transfer.series):
                return
        if transfer.failure == NOT_SENT.format(SEE_LOG):  # It can be read again.
            _change(self._output, case_id, lambda transfer: replace(transfer, failure=""))
        self._seen[case_id] = stamp

    def _is_forwarded(self, state: ResultsState, transfer: Transfer) -> bool:
        """Only an untouched optic draft goes before its review."""
        if state is ResultsState.REVIEWED:
            return True
        is_optic_draft = self._job is JobName.OPTIC and state is ResultsState.DRAFT
        return is_optic_draft and transfer.forwards_draft and not _is_held_back(transfer, state)

    def _is_due(self, parcel: Parcel, transfer: Transfer) -> bool:
        """A new destination does not get what an earlier one has. A copy sent elsewhere by hand does not count."""
        delivered = [sent.objects for sent in transfer.sent if sent.to == str(self._to) or not sent.by_hand]
        is_new = parcel.key not in delivered
        return is_new and self._is_forwarded(parcel.state, transfer) and not self._is_busy(transfer.series)

    def _put_off(self, case_id: str, now: float, error: Exception) -> None:
        if isinstance(error, InputError) and error.kind == "being_written":  # A reviewer is saving it.
            return
        waited_s = self._retries.get(case_id, (0, 0))[1]
        wait_s = min(max(2 * waited_s, FIRST_RETRY_S), LAST_RETRY_S)
        self._retries[case_id] = now + wait_s, wait_s
        self._log(f"{case_id}: not sent. {without_details(error)} The next try is in {wait_s} s.")
        if waited_s:  # The first time, a save may have come in between.
            has_no_path = isinstance(error, InputError) and "path" not in error.values
            _note_failure(self._output, case_id, str(error) if has_no_path else SEE_LOG)

    def _note_connection(self, association: Association) -> None:
        self._association = association

    def _run(self) -> None:
        wait_s = 0.0
        while not self._stopped.wait(wait_s):
            try:
                self.send_due(time.monotonic())
                wait_s = POLL_S
            except Exception as error:
                self._log(f"Nothing can be sent. {without_details(error)}")
                wait_s = connections.IDLE_S
