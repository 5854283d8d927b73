"""One warm child process for the networks, so that Slicer neither freezes nor imports torch.

Jobs travel as files in a private folder and a timer looks for replies. Threads would starve while
Slicer idles, and writing a volume into a pipe would block until the child had loaded torch.
"""

import contextlib
import itertools
import logging
import pickle
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt

BUSY_POLL_MS = 10
IDLE_POLL_MS = 500

Reply = Callable[[Any, Exception | None], None]
"""Called on the main thread, once, with a result or else an error."""


class WorkerError(RuntimeError):
    """The job failed for a reason other than its input."""


class WorkerDiedError(WorkerError):
    pass


class CancelledError(WorkerError):
    pass


class _Child:
    def __init__(self) -> None:
        python = shutil.which("PythonSlicer")
        if python is None:
            raise WorkerError("Slicer's PythonSlicer program was not found.")
        self._temporary = tempfile.TemporaryDirectory(prefix="CTAssist-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [python, str(Path(__file__).with_name("worker_main.py")), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def send(self, number: int, function: str, arguments: tuple[object, ...]) -> None:
        (self.folder / f"{number}.request").write_bytes(pickle.dumps((function, arguments)))
        assert self.process.stdin
        # If the child has just died, the next poll reports that.
        with contextlib.suppress(OSError):
            self.process.stdin.write(f"{number}\n".encode())

    def stop(self) -> None:
        # PythonSlicer is a launcher: killing it can leave the interpreter, which the closed pipe ends.
        assert self.process.stdin
        self.process.stdin.close()
        self.process.kill()
        self.process.wait()
        self._temporary.cleanup()


class Worker:
    def __init__(self, on_died: Callable[[Exception], None]) -> None:
        self._on_died = on_died
        self._child: _Child | None = None
        self._waiting: dict[int, Reply] = {}
        self._numbers = itertools.count()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self.poll)

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def submit(self, function: str, arguments: tuple[object, ...], reply: Reply) -> None:
        """Queues `function`, named as 'module:name'. Starts the process if none is running."""
        self.poll()
        self._child = self._child or _Child()
        number = next(self._numbers)
        self._child.send(number, function, arguments)
        self._waiting[number] = reply
        self._timer.start(BUSY_POLL_MS)

    def poll(self) -> None:
        child = self._child
        if child is None:
            return
        exit_code = child.process.poll()
        # A reply's handler may submit, poll or stop, so the queue is looked at afresh each time.
        while self._waiting and self._child is child:
            number = next(iter(self._waiting))
            path = child.folder / f"{number}.reply"
            if not path.exists():
                break
            result, error = pickle.loads(path.read_bytes())
            path.unlink()
            if isinstance(error, str):
                logging.error("CTAssist's worker failed:\n%s", error)
                error = WorkerError(error.strip().splitlines()[-1])
            self._waiting.pop(number)(result, error)
        if self._child is not child:
            return
        if exit_code is not None:
            log = (child.folder / "log").read_text(encoding="utf-8", errors="replace")
            logging.error("CTAssist's worker ended with code %s.\n%s", exit_code, log[-2000:])
            death = WorkerDiedError(f"The worker process ended with code {exit_code}.")
            self._end(death)
            self._on_died(death)
        elif not self._waiting:
            self._timer.start(IDLE_POLL_MS)

    def stop(self) -> None:
        """Ends the process; unfinished jobs get a `CancelledError`."""
        self._end(CancelledError("Cancelled."))

    def _end(self, error: WorkerError) -> None:
        self._timer.stop()
        child, self._child = self._child, None
        waiting, self._waiting = self._waiting, {}
        if child:
            child.stop()
        for reply in waiting.values():
            reply(None, error)
