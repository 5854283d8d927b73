"""A log without patients' details. It names cases by their IDs, and peers by title and address."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from pynetdicom import _config

from ctassist.errors import InputError
from ctassist.io.dicom.headers import quietly
from ctassist.worker.child import WorkerDiedError

Log = Callable[[str], None]


def print_line(text: str) -> None:
    with suppress(OSError):  # A log that nobody reads any more must not stop the work.
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}\n", end="", flush=True)


def without_details(error: BaseException) -> str:
    """Words an error. A library's text may quote a DICOM header, and a listener's paths are only hashes and IDs."""
    if isinstance(error, InputError | WorkerDiedError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return f"{os.strerror(error.errno)}."
    return f"It failed unexpectedly ({type(error).__name__})."


@contextmanager
def silencing_libraries(log: Log) -> Iterator[None]:
    """Keeps pynetdicom, pydicom and errors in threads from printing DICOM values.

    It changes the whole process, so enter it before any thread starts.
    """
    logger = logging.getLogger("pynetdicom")
    earlier = logger.level, _config.LOG_HANDLER_LEVEL, threading.excepthook
    logger.setLevel(logging.CRITICAL + 1)
    _config.LOG_HANDLER_LEVEL = "none"
    threading.excepthook = lambda failure: log(f"An association was dropped ({failure.exc_type.__name__}).")
    try:
        with quietly():
            yield
    finally:
        logger.setLevel(earlier[0])
        _config.LOG_HANDLER_LEVEL, threading.excepthook = earlier[1:]
