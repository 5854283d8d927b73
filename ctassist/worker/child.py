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


class WorkerError(RuntimeError):
    """The job failed for a reason other than its input. `details` has the traceback or the child's output."""

    def __init__(self, text: str, details: str = "") -> None:
        super().__init__(text)
        self.details = details


class WorkerDiedError(WorkerError):
    pass


class CancelledError(WorkerError):
    pass


class Child:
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
                env={**(environment or {}), **os.environ},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                # Ctrl+C is for the parent, which would otherwise take it for a crash.
                start_new_session=True,
            )

    def send(self, function: str, arguments: tuple[object, ...]) -> int:
        number = next(self._numbers)
        with (self._folder / f"{number}.request").open("wb") as file:
            pickle.dump((function, arguments), file, pickle.HIGHEST_PROTOCOL)
        assert self.process.stdin
        # If the child has just died, `death` reports that.
        with contextlib.suppress(OSError):
            self.process.stdin.write(f"{number}\n".encode())
        return number

    def reply(self, number: int) -> tuple[Any, Exception | None] | None:
        """A result or else an error, once. None while the call runs."""
        path = self._folder / f"{number}.reply"
        if not path.exists():
            return None
        result, error = pickle.loads(path.read_bytes())
        path.unlink()
        return result, WorkerError(error.strip().splitlines()[-1], error) if isinstance(error, str) else error

    def death(self) -> WorkerDiedError | None:
        if (code := self.process.poll()) is None:
            return None
        log = (self._folder / "log").read_text(encoding="utf-8", errors="replace")
        return WorkerDiedError(f"The worker process ended with code {code}.", log[-2000:])

    def stop(self) -> None:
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
    """Calls functions in a warm child and waits for them. A child that has died is replaced."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def call(self, function: str, arguments: tuple[object, ...]) -> Any:
        if self._child and self._child.death():
            self.close()
        child = self._child = self._child or Child()
        number = child.send(function, arguments)
        while True:
            death, reply = child.death(), child.reply(number)
            if reply and reply[1] is None:
                return reply[0]
            if error := reply[1] if reply else death:
                raise error
            time.sleep(0.005)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.stop()
