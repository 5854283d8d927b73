"""Spreading a batch over dask.distributed workers that share the file system."""

import threading
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

from ctassist.batch import output_folder
from ctassist.batch.case import Case, Settings
from ctassist.batch.job import RUN_CASE, Answer, failed
from ctassist.errors import InputError
from ctassist.worker.child import Caller, WorkerError

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
WORKER_SECONDS = 300

_local = threading.local()


def connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise InputError("no_dask") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError("no_scheduler", address=address) from error


def spread(client: "Client", cases: list[Case], settings: Settings, output: Path) -> Generator[Answer, None, None]:
    """In the order that they finish. dask runs a lost worker's cases again."""
    from distributed import KilledWorker, wait

    pending = {client.submit(run_remotely, case, settings, output, pure=False): case for case in cases}
    try:
        while pending:
            try:
                done = wait(list(pending), WORKER_SECONDS, "FIRST_COMPLETED").done
            except TimeoutError:
                if not client.nthreads():
                    raise InputError("no_workers") from None
                continue
            for future in done:
                case = pending.pop(future)
                try:
                    yield future.result()
                except KilledWorker:
                    yield failed(case, WorkerError("Every worker that took this case was lost."))
    finally:
        client.cancel(list(pending))


def run_remotely(case: Case, settings: Settings, output: Path) -> Answer:
    """In a warm child of dask's worker, so that a crash takes neither that worker nor its other cases with it."""
    if not (output / output_folder.RECORD).is_file():
        raise InputError("not_shared", path=str(output))
    if not hasattr(_local, "caller"):
        _local.caller = Caller()
    try:
        return _local.caller.call(RUN_CASE, (case, settings, output))
    except WorkerError as error:
        return failed(case, error)
