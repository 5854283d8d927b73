"""Spreading a batch over dask.distributed workers that share the file system."""

import contextlib
import logging
import queue
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent import futures
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ctassist.batch.cohort.case import Case
from ctassist.batch.output.record import RECORD
from ctassist.batch.run_case import CaseRun, run_case, without_results
from ctassist.batch.settings import Settings
from ctassist.errors import InputError
from ctassist.worker.child import Caller, WorkerDiedError, WorkerError

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 300

_this_thread = threading.local()


class Cluster:
    """A connection to a dask scheduler, for one batch."""

    def __init__(self, address: str, settings: Settings, output: Path) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("no_dask") from None
        self._address, self._settings, self._output = address, settings, output
        # dask logs a lost connection with tracebacks. The refusal says it in one line.
        self._log = logging.getLogger("distributed")
        self._log_level = self._log.level
        self._log.setLevel(logging.CRITICAL + 1)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            self._log.setLevel(self._log_level)
            raise InputError("no_scheduler", address=address) from error

    def close(self) -> None:
        """Disconnects, which cancels the cases that have not run."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)
        self._log.setLevel(self._log_level)

    def spread(self, cases: list[Case]) -> Iterator[CaseRun]:
        """Yields the cases' outcomes as they come. dask runs a lost worker's cases again."""
        from distributed import KilledWorker

        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pending = {}
        with self._refusing_lost_scheduler():
            for case in cases:
                future = self._client.submit(run_remotely, case, self._settings, self._output, pure=False)
                future.add_done_callback(finished.put)
                pending[future.key] = case
        while pending:
            with self._refusing_lost_scheduler():
                future = self._next_finished(finished)
                case = pending.pop(future.key)
                try:
                    case_run = future.result()
                except KilledWorker:
                    case_run = (
                        without_results(case, WorkerDiedError("Every worker that took this case was lost.")),
                        None,
                    )
            yield case_run

    def _next_finished(self, finished: "queue.SimpleQueue[Any]") -> Any:
        while True:
            try:
                return finished.get(timeout=WAIT_FOR_WORKERS_SECONDS)
            except queue.Empty:
                if not self._client.nthreads():
                    raise InputError("no_workers") from None

    @contextlib.contextmanager
    def _refusing_lost_scheduler(self) -> Iterator[None]:
        from distributed.comm import CommClosedError

        try:
            yield
        except Exception as error:
            if isinstance(error, futures.CancelledError | CommClosedError) or self._client.status != "running":
                raise InputError("lost_scheduler", address=self._address) from error
            raise


def run_remotely(case: Case, settings: Settings, output: Path) -> CaseRun:
    """Runs a case in a warm child of dask's worker, so that a crash takes neither that worker nor its other cases."""
    if not (output / RECORD).is_file():
        raise InputError("not_shared", path=str(output))
    if not hasattr(_this_thread, "caller"):
        _this_thread.caller = Caller({"OMP_NUM_THREADS": str(_cores_per_case())})
    try:
        return _this_thread.caller.make(partial(run_case, case, settings, output))
    except WorkerError as error:
        return without_results(case, error), None


def _cores_per_case() -> int:
    """Shares this machine's cores among the cases that run on it at once. dask by itself allows each only one."""
    from dask.system import CPU_COUNT
    from distributed import get_client, get_worker

    threads_on: Counter[str | None] = Counter()
    for address, threads in get_client().nthreads().items():
        threads_on[urlsplit(address).hostname] += threads
    return max(CPU_COUNT // max(threads_on[urlsplit(get_worker().address).hostname], 1), 1)
