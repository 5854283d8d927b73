"""A warm child process for the networks, so that Slicer never freezes and a crash costs no scene.

A timer looks for replies: threads would starve while Slicer idles.
"""

import functools
import logging
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import qt
from slicer.i18n import tr as _

from ctassist.worker.child import CancelledError, Child, WorkerError
from ctassist.worker.job import Call
from CTAssistLib.signals import Signal

BUSY_POLL_MS = 4
IDLE_POLL_MS = 500
# Cancelled calls get this long to end by themselves, which keeps the networks loaded.
GRACE_SECONDS = 1.0

Reply = Callable[[Any, Exception | None], None]
"""Called on the main thread, once, with a result or else an error."""


@dataclass
class _Request:
    call: Call
    owner: object
    reply: Reply | None
    """None once it is cancelled."""


class Worker:
    """Runs calls in order, in a process that starts with the first call and ends when its last user leaves."""

    def __init__(self) -> None:
        self.died = Signal()
        """Emits the error when the process has ended by itself."""
        self.restarted = Signal()
        """Emitted after `restart`, which is also how a long cancelled call is stopped."""
        self._users: set[object] = set()
        self._child: Child | None = None
        self._requests: dict[int, _Request] = {}
        self._running_since = 0.0
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self.poll)

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def attach(self, user: object) -> None:
        self._users.add(user)

    def detach(self, user: object) -> None:
        """Cancels the user's calls, and ends the process if nobody else uses it."""
        self._users.discard(user)
        if self._users:
            self.cancel(user)
        else:
            self.stop()

    def submit(self, call: Call, reply: Reply, owner: object = None) -> None:
        """Queues a call. `owner` is who may cancel it."""
        if self._child and self._child.death():
            self.poll()
        self._send(_Request(call, owner, reply))

    def cancel(self, owner: object) -> None:
        """Gives the owner's unfinished calls a `CancelledError` at once. Other owners' calls go on."""
        for request in list(self._requests.values()):
            if request.owner is owner and request.reply:
                reply, request.reply = request.reply, None
                reply(None, CancelledError(_("Cancelled.")))

    def poll(self) -> None:
        """Delivers the replies that have come, and notices a dead or stuck process."""
        child = self._child
        if child is None:
            return
        death = child.death()
        self._deliver_replies(child)
        if self._child is not child:
            return
        if death:
            logging.error("%s\n%s", death, death.details)
            self._fail(death)
            self.died.emit(death)
        elif not self._requests:
            self._timer.start(IDLE_POLL_MS)
        elif self._is_held_by_cancelled_call():
            self.restart()

    def restart(self) -> None:
        """Ends the process, and makes its unfinished calls again in a new one."""
        for request in self._end_process():
            self._send(request)
        self.restarted.emit()

    def stop(self) -> None:
        """Ends the process; unfinished calls get a `CancelledError`."""
        self._fail(CancelledError(_("Cancelled.")))

    def _send(self, request: _Request) -> None:
        if self._child is None:
            self._child = _start_child()
        if not self._requests:
            self._running_since = time.monotonic()
        self._requests[self._child.send(request.call)] = request
        self._timer.start(BUSY_POLL_MS)

    def _deliver_replies(self, child: Child) -> None:
        # A reply's handler may submit, poll or stop, so the queue is looked at afresh each time.
        while self._requests and self._child is child:
            number = next(iter(self._requests))
            answer = child.reply(number)
            if answer is None:
                return
            self._running_since = time.monotonic()
            result, error = answer
            if isinstance(error, WorkerError):
                logging.error("CTAssist's worker failed:\n%s", error.details)
            reply = self._requests.pop(number).reply
            if reply:
                reply(result, error)

    def _is_held_by_cancelled_call(self) -> bool:
        running = next(iter(self._requests.values()))
        return running.reply is None and time.monotonic() - self._running_since > GRACE_SECONDS

    def _fail(self, error: WorkerError) -> None:
        for request in self._end_process():
            assert request.reply
            request.reply(None, error)

    def _end_process(self) -> list[_Request]:
        """Returns the requests that still wait for a reply."""
        self._timer.stop()
        child, self._child = self._child, None
        requests, self._requests = self._requests, {}
        if child:
            child.stop()
        return [request for request in requests.values() if request.reply]


@functools.cache
def shared_worker() -> Worker:
    """The worker that all modules' logics use."""
    return Worker()


def _start_child() -> Child:
    python = shutil.which("PythonSlicer")
    if python is None:
        raise WorkerError(_("Slicer's PythonSlicer program was not found."))
    if (os.cpu_count() or 1) > 2 and "CTASSIST_SPARE_CORES" not in os.environ:
        return Child(python, {"CTASSIST_SPARE_CORES": "1"})
    return Child(python)
