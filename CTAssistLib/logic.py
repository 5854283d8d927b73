"""The base of every module's logic: it keeps its network warm, and drives the engine's jobs on the worker."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ctassist.inference.device import describe_device
from ctassist.worker.child import CancelledError
from ctassist.worker.job import Job, Result, in_worker
from CTAssistLib import dependencies
from CTAssistLib.checks import note_loaded_volumes
from CTAssistLib.nodes import Volume
from CTAssistLib.signals import Signal
from CTAssistLib.worker import Worker, shared_worker

WAIT_POLL_MS = 2

Done = Callable[[Result | None, Exception | None], None]
"""Called once when a job ends, with its result or else its error."""


class WorkerLogic(ScriptedLoadableModuleLogic):
    """A subclass runs a job with `_wait_for`, which returns its result, or with `_start`, which returns at once."""

    WARM_UP: ClassVar[Callable[[], str]]
    """The worker function that loads the network and names the device."""
    NAME_WEIGHTS: ClassVar[Callable[[Path], str]]
    """The worker function that loads a weights file and names it."""
    ENDS_WITH_SCENE: ClassVar[bool] = True
    """Whether closing the scene cancels the jobs."""
    SHARES_WORKER: ClassVar[bool] = True
    """False for calls so long that a click must not queue behind them."""

    def __init__(self) -> None:
        super().__init__()
        self.deviceName: str | None = None
        """Where the network runs; None until `prepare` has loaded it."""
        self.weights: Path | None = None
        """None for the shipped ones."""
        self.pendingJobs = 0
        self.changed = Signal()
        """Emitted when results, `deviceName` or `pendingJobs` may have changed."""
        self.progressed = Signal()
        """Emits how many steps of a job are done, and how many it has."""
        self.workerFailed = Signal()
        """Emits the error when the worker dies, or cannot load the network."""

        self.worker = shared_worker() if self.SHARES_WORKER else Worker()
        self.worker.died.connect(self._worker_died)
        self.worker.restarted.connect(self._warm_up_again)
        self._warmed_pid: int | None = None

        self._noting = qt.QTimer()
        self._noting.setSingleShot(True)
        self._noting.connect("timeout()", note_loaded_volumes)
        note_loaded_volumes()
        scene = slicer.mrmlScene
        self._scene_observers = [
            scene.AddObserver(scene.StartCloseEvent, self._scene_closing),
            scene.AddObserver(scene.NodeAddedEvent, self._note_later),
            scene.AddObserver(scene.EndBatchProcessEvent, self._note_later),
        ]

    def prepare(self) -> None:
        """Starts loading the network in the background, so that the first job need not wait for it."""
        if self.worker.pid is not None and self.worker.pid == self._warmed_pid:
            return
        missing = dependencies.missing_packages()
        if missing:
            text = _("Missing Python packages: {names}. Open the module's panel to install them.")
            raise dependencies.SetUpError(text.format(names=", ".join(missing)))
        self.worker.attach(self)
        self.worker.submit(type(self).WARM_UP, self._prepared)
        self._warmed_pid = self.worker.pid
        if self.weights:
            # If they cannot be loaded, the first job says why.
            self.worker.submit(partial(type(self).NAME_WEIGHTS, self.weights), lambda _name, _error: None)

    def setWeights(self, path: str | os.PathLike[str] | None) -> str | None:
        """Uses a file from `ctassist train`, or with None the shipped weights. Returns the name that results record."""
        return self._wait_for(self._set_weights(path), None)

    def startSettingWeights(self, path: str | None, onDone: Done[str | None]) -> None:
        self._start(self._set_weights(path), None, onDone)

    def cancel(self) -> None:
        """Abandons this logic's jobs. Each ends with a `CancelledError`."""
        self.worker.cancel(self)

    def close(self) -> None:
        """Abandons this logic's jobs. The worker process ends with the last logic that uses it."""
        if self._scene_observers:
            self.worker.died.disconnect(self._worker_died)
            self.worker.restarted.disconnect(self._warm_up_again)
        for observer in self._scene_observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self._scene_observers = []
        self._noting.stop()
        self.deviceName = self._warmed_pid = None
        self.worker.detach(self)

    def _set_weights(self, path: str | os.PathLike[str] | None) -> Job[str | None]:
        if path is None:
            self.weights = None
            return None
        chosen = Path(path).expanduser().resolve()
        name = yield from in_worker(type(self).NAME_WEIGHTS, chosen)
        self.weights = chosen
        return name

    def _start(
        self,
        job: Job[Result],
        volume: Volume | None,
        on_done: Done[Result],
        in_background: bool = False,
    ) -> None:
        """Starts a job on the worker. It is cancelled if `volume` is removed or gets other voxels.

        Whatever the job refuses before its first call is raised here; later errors go to `on_done`. A job
        `in_background` is none of the `pendingJobs`, so it disables no control.
        """

        def advance(reply: object, error: Exception | None) -> None:
            # A removed node keeps its ID, so only its scene tells that it is gone.
            if volume and (volume.GetScene() is None or volume.GetImageData() is not image):
                error = error or CancelledError(_("The CT was removed or replaced."))
            try:
                call = job.throw(error) if error else job.send(reply)
                self.worker.submit(call, advance, self)
            except StopIteration as end:
                finish(end.value, None)
            except Exception as failure:
                job.close()
                finish(None, failure)

        def finish(result: Result | None, error: Exception | None) -> None:
            self.pendingJobs -= 0 if in_background else 1
            self.changed.emit()
            on_done(result, error)
            # A GPU that runs out of memory hands over to the CPU.
            if self.worker.pid and (self.deviceName or "").startswith("GPU"):
                self.worker.submit(describe_device, self._prepared)

        try:
            call = next(job)
        except StopIteration as end:
            self.changed.emit()
            on_done(end.value, None)
            return
        image = volume.GetImageData() if volume else None
        try:
            self.prepare()
            self.worker.submit(call, advance, self)
        except Exception:
            job.close()
            raise
        self.pendingJobs += 0 if in_background else 1
        self.changed.emit()

    def _wait_for(self, job: Job[Result], volume: Volume | None) -> Result:
        """Runs a job and returns its result. The application stays responsive meanwhile."""
        replies: list[tuple[Any, Exception | None]] = []
        self._start(job, volume, lambda result, error: replies.append((result, error)))
        self._wait_until(lambda: bool(replies))
        result, error = replies[0]
        if error:
            raise error
        return result

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        """Runs the application until `condition` holds. Pressing Esc or quitting cancels the jobs instead."""
        if condition():
            return
        # Quitting ends every event loop, whereas a loop round processEvents would not notice it.
        loop, timer = qt.QEventLoop(), qt.QTimer()

        def check() -> None:
            # The worker's own timer does not fire while this wait runs inside one of its replies.
            self.worker.poll()
            if condition():
                loop.quit()

        timer.connect("timeout()", check)
        timer.start(WAIT_POLL_MS)
        escape = _escape_key(lambda: loop.quit())
        try:
            loop.exec_()
        finally:
            timer.stop()
            if escape:
                escape.enabled = False
                escape.deleteLater()
        if not condition():
            self.cancel()
            raise CancelledError(_("Cancelled."))

    def _prepared(self, device_name: str | None, error: Exception | None) -> None:
        if self._warmed_pid is None:  # The logic was closed meanwhile.
            return
        self.deviceName = device_name
        if error and not isinstance(error, CancelledError):
            self.workerFailed.emit(error)
        self.changed.emit()

    def _worker_died(self, error: Exception) -> None:
        if self._warmed_pid is not None:
            self._warm_up_again()
            self.workerFailed.emit(error)

    def _warm_up_again(self) -> None:
        # A process that dies while it starts would do so for ever; then only the next job tries again.
        if self.deviceName is not None:
            self.deviceName = None
            self.prepare()
        self.changed.emit()

    def _scene_closing(self, *_event: object) -> None:
        if self.ENDS_WITH_SCENE:
            self.cancel()

    def _note_later(self, *_event: object) -> None:
        self._noting.start(0)


def _escape_key(action: Callable[[], None]) -> "qt.QShortcut | None":
    window = slicer.util.mainWindow()
    if window is None:
        return None
    key = qt.QShortcut(qt.QKeySequence("Esc"), window)
    key.connect("activated()", action)
    # The panel that is shown may use Esc too.
    key.connect("activatedAmbiguously()", action)
    return key
