"""The listener: it receives, runs the job on each series that has arrived, and sends on."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import filelock

from ctassist.batch.output.case_folder import CASES
from ctassist.batch.output.outcome import Outcome, Status
from ctassist.batch.output.output_folder import LOCK, require_own
from ctassist.batch.output.transfers import RECEIVED, read_transfers, transfer_alerts
from ctassist.batch.received import begin_receiving, refresh_summary
from ctassist.batch.settings import JobName, Settings
from ctassist.errors import InputError
from ctassist.files import refusing_write_errors
from ctassist.io.results_folder import ResultsState
from ctassist.transfer.cases import series_steps
from ctassist.transfer.inbox import PRIVATE, Arrival, Inbox, Limits
from ctassist.transfer.log import Log, silencing_libraries, without_details
from ctassist.transfer.outbox import Outbox
from ctassist.transfer.parcel import SENT, results_of
from ctassist.transfer.peers import Destination, endpoint
from ctassist.transfer.receiver import Access, receiving
from ctassist.worker.child import Caller
from ctassist.worker.job import run_job

QUIET_S = 5.0
POLL_S, RETRY_S, EXPIRY_S, DAY_S = 0.1, 60, 3600, 86_400


@dataclass(frozen=True)
class Options:
    access: Access
    quiet_s: float = QUIET_S
    limits: Limits = field(default_factory=Limits)
    destination: Destination | None = None
    keep_days: int | None = None


class Listener:
    """Runs the job on each series that has arrived, in the main thread. A restart finishes what a kill cut short."""

    def __init__(
        self, output: Path, settings: Settings, options: Options, inbox: Inbox, caller: Caller, log: Log
    ) -> None:
        self._output, self._settings, self._options = output, settings, options
        self._caller, self._log = caller, log
        self.inbox, self.port = inbox, 0
        self.summary_is_stale = threading.Event()
        self._next_summary = self._next_expiry = 0.0

    def run(self) -> None:
        while True:
            if not self.step():
                time.sleep(POLL_S)

    def step(self) -> bool:
        """Does what is due. Returns whether there was a series. No error stops the listener."""
        arrival = None
        try:
            arrival = self.inbox.take(self._options.quiet_s)
            if arrival:
                self._run_series(arrival)
        except Exception as error:
            self._log(f"A series has to wait. {without_details(error)}")
            if arrival:
                self.inbox.put_back(arrival, RETRY_S)
        if self.summary_is_stale.is_set() and time.monotonic() >= self._next_summary:
            self._write_summary()
        if self._options.keep_days and time.monotonic() >= self._next_expiry:
            self._expire(self._options.keep_days)
        return arrival is not None

    def _run_series(self, arrival: Arrival) -> None:
        if not arrival.versions:  # All of its images were refused.
            self.inbox.finish(arrival, ())
            return
        steps = series_steps(arrival, self._settings, self._output, self._options.destination is not None)
        outcomes, in_use = run_job(steps, self._caller.make)
        self.summary_is_stale.set()
        self.inbox.finish(arrival, in_use, any(outcome.status is Status.FAILED for outcome in outcomes))
        alerts = transfer_alerts(self._output, outcomes)
        for outcome in outcomes:
            self._log(" ".join([_worded(outcome), *alerts.get(outcome.id, ())]))

    def _write_summary(self) -> None:
        self.summary_is_stale.clear()
        try:
            for remark in self._caller.make(partial(refresh_summary, self._output)):
                self._log(remark)
        except Exception as error:
            self._log(f"The summary has to wait. {without_details(error)}")
            self.summary_is_stale.set()
            self._next_summary = time.monotonic() + RETRY_S

    def _expire(self, days: int) -> None:
        self._next_expiry = time.monotonic() + EXPIRY_S
        try:
            transfers = read_transfers(self._output)

            def is_in_review(series: str) -> bool:
                return any(self._is_edited(case_id) for case_id, own in transfers.items() if own.series == series)

            count = self.inbox.expire(days * DAY_S, is_in_review)
        except Exception as error:
            self._log(f"Old images cannot be deleted. {without_details(error)}")
            return
        if count:
            self._log(f"Deleted the images of {count} series older than {days} days.")

    def _is_edited(self, case_id: str) -> bool:
        job, folder = self._settings.job, self._output / CASES / case_id
        try:
            return job in SENT and results_of(folder, job).state() is ResultsState.EDITED
        except InputError:  # What cannot be read counts as a person's work.
            return True


@contextmanager
def listening(output: Path, settings: Settings, options: Options, log: Log) -> Iterator[Listener]:
    """Receives and sends in other threads, while the caller runs the listener."""
    if settings.job is JobName.NODULE and not settings.find:
        raise InputError("listen_without_find")
    require_own(output, settings.job, [path for path in (settings.weights, settings.finder_weights) if path], True)
    with ExitStack() as stack:
        stack.enter_context(silencing_libraries(log))
        stack.enter_context(_holding_inbox(output))
        inbox, caller = Inbox(output / RECEIVED, options.limits), stack.enter_context(closing(Caller()))
        caller.make(partial(begin_receiving, output, settings))
        listener, to = Listener(output, settings, options, inbox, caller, log), options.destination
        listener.summary_is_stale.set()
        address, listener.port = stack.enter_context(receiving(options.access, inbox, log))
        sending = f"Results go to {to}, {_security(to.tls)}." if to else "Nothing is sent."
        place = f"{options.access.title}@{endpoint(address, listener.port)}"
        log(f"Listening as {place}, {_security(options.access.tls)}. {sending}")
        if to:
            stack.enter_context(Outbox(output, settings.job, to, inbox.is_busy, listener.summary_is_stale.set, log))
        yield listener


@contextmanager
def _holding_inbox(output: Path) -> Iterator[None]:
    """Keeps a second listener out. The system releases the lock when its process ends."""
    lock = filelock.FileLock(output / RECEIVED / LOCK, timeout=0)
    with refusing_write_errors(output / RECEIVED / LOCK):
        output.mkdir(PRIVATE, parents=True, exist_ok=True)
        (output / RECEIVED).mkdir(PRIVATE, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError("listening_already", path=str(output)) from None
    try:
        yield
    finally:
        lock.release()


def _worded(outcome: Outcome) -> str:
    """Words an outcome for the log, without a draft's findings and doubts."""
    if outcome.key:
        return f"{outcome.id}: {'kept as it was' if outcome.reused else 'new draft'}, {outcome.status}."
    return f"{outcome.id}: {outcome.status}. {outcome.message}"


def _security(tls: object) -> str:
    return "with TLS" if tls else "without TLS"
