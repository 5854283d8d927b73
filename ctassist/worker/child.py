"""Starting the child, and exchanging calls with it.

Calls travel as files in a private folder. Writing a volume into a pipe would block until the child had loaded torch.
"""

import contextlib
import itertools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctassist.files import refusing_write_errors
from ctassist.worker.job import Call

# SIGKILL, directly or through a launcher, which is how a system ends a process that takes too much memory.
KILLED = (-9, 137)


class WorkerError(RuntimeError):
    """The job failed for a reason other than its input. `details` has the traceback or the child's output."""

    def __init__(self, text: str, details: str = "") -> None:
        super().__init__(text)
        self.details = details


class WorkerDiedError(WorkerError):
    """The child process ended by itself."""


class CancelledError(WorkerError):
    """The job was abandoned."""


class Child:
    """A running child process. `environment` adds to this process's variables, or replaces them."""

    def __init__(self, python: str = sys.executable, environment: Mapping[str, str] | None = None) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="CTAssist-", ignore_cleanup_errors=True)
        self._folder, self._numbers = Path(self._temporary.name), itertools.count()
        with (self._folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [python, str(Path(__file__).with_name("serve.py")), str(self._folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                # numpy's matrices are small here, and its threads would spin on the network's cores.
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **(environment or {})},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                # Ctrl+C is for the parent, which would otherwise take it for a crash.
                start_new_session=True,
            )

    def send(self, call: Call) -> int:
        """Queues a call, and returns its number."""
        number = next(self._numbers)
        request = self._folder / f"{number}.request"
        with refusing_write_errors(request), request.open("wb") as file:
            pickle.dump(call, file, pickle.HIGHEST_PROTOCOL)
        assert self.process.stdin
        # If the child has just died, `death` reports that.
        with contextlib.suppress(OSError):
            self.process.stdin.write(f"{number}\n".encode())
        return number

    def reply(self, number: int) -> tuple[Any, Exception | None] | None:
        """A result or else an error, once. None while the call runs."""
        path = self._folder / f"{number}.reply"
        try:
            result, error = pickle.loads(path.read_bytes())
        except (FileNotFoundError, PermissionError):  # On Windows, a virus scanner may still hold it.
            return None
        with contextlib.suppress(OSError):
            path.unlink()
        if isinstance(error, str):
            error = WorkerError(error.strip().splitlines()[-1], error)
        return result, error

    def death(self) -> WorkerDiedError | None:
        """Why the process has ended, or None while it runs."""
        code = self.process.poll()
        if code is None:
            return None
        log = self._folder / "log"
        output = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        text = f"The worker process ended with code {code}."
        if code in KILLED:
            text += " The computer may have run out of memory."
        return WorkerDiedError(text, output[-2000:])

    def stop(self) -> None:
        """Ends the process at once, and deletes its folder."""
        assert self.process.stdin
        self.process.stdin.close()
        # PythonSlicer is only a launcher, and its interpreter must end too.
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        elif self.process.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
            subprocess.run(command, capture_output=True, check=False, creationflags=subprocess.CREATE_NO_WINDOW)
        self.process.kill()
        self.process.wait()
        self._temporary.cleanup()


class Caller:
    """Makes calls in a warm child and waits for them. A child that has died is replaced."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._child: Child | None = None

    def make(self, call: Call) -> Any:
        if self._child and self._child.death():
            self.close()
        child = self._child = self._child or Child(environment=self._environment)
        number = child.send(call)
        while True:
            death, reply = child.death(), child.reply(number)
            result, error = reply or (None, death)
            if error:
                raise error
            if reply:
                return result
            time.sleep(0.005)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.stop()
