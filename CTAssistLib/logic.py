"""What every module's logic does: keep a worker warm, and run jobs on it that can be cancelled."""

import time
from collections.abc import Callable, Generator
from typing import Any, ClassVar, TypeVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from CTAssistLib import dependencies
from CTAssistLib.sources import keep_upscaling_marks
from CTAssistLib.worker import CancelledError, Worker

Result = TypeVar("Result")
Job = Generator[tuple[str, tuple[object, ...]], Any, Result]
"""Yields calls for the worker, as 'module:function' and arguments, and is sent each one's result."""
Done = Callable[[Result | None, Exception | None], None]


class WorkerLogic(ScriptedLoadableModuleLogic):
    WARM_UP: ClassVar[str]
    """The worker function that loads the network and names the device."""

    def __init__(self) -> None:
        super().__init__()
        self.deviceName: str | None = None
        """Where the network runs; None until `prepare` has loaded it."""
        self.pendingJobs = 0
        self.onChanged: Callable[[], None] = lambda: None
        """Called when results, `deviceName` or `pendingJobs` may have changed."""
        self.onProgress: Callable[[int, int], None] = lambda done, total: None
        self.onWorkerError: Callable[[Exception], None] = lambda error: None
        """Called when the worker dies, or fails to load the network."""
        self.worker = Worker(self._worker_died)
        self._marking = qt.QTimer()
        self._marking.setSingleShot(True)
        self._marking.connect("timeout()", keep_upscaling_marks)
        keep_upscaling_marks()
        scene = slicer.mrmlScene
        self._scene_observers = [
            scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel()),
            scene.AddObserver(scene.NodeAddedEvent, lambda *_: self._marking.start(0)),
        ]

    def prepare(self) -> None:
        """Starts loading the network in the background, so that the first job need not wait for it."""
        if missing := dependencies.missing_packages():
            text = _("Missing Python packages: {names}. Open the module's panel to install them.")
            raise dependencies.SetUpError(text.format(names=", ".join(missing)))
        if self.worker.pid is None:
            self.worker.submit(self.WARM_UP, (), self._prepared)

    def cancel(self) -> None:
        """Abandons the jobs that are under way."""
        if self.pendingJobs:
            self.deviceName = None
            self.worker.stop()
            self.prepare()

    def close(self) -> None:
        """Ends the worker process."""
        for observer in self._scene_observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self.deviceName = None
        self.worker.stop()

    def _start(self, job: Job[Result], volume: slicer.vtkMRMLScalarVolumeNode, on_done: Done[Result]) -> None:
        """Whatever the job refuses before its first call is raised here; later errors go to `on_done`."""

        def advance(reply: object, error: Exception | None) -> None:
            # A removed node keeps its ID, so only its scene tells that it is gone.
            if volume.GetScene() is None or volume.GetImageData() is not image:
                error = error or CancelledError(_("The CT was removed or replaced."))
            try:
                self.worker.submit(*(job.throw(error) if error else job.send(reply)), advance)
            except StopIteration as end:
                finish(end.value, None)
            except Exception as failure:
                job.close()
                finish(None, failure)

        def finish(result: Result | None, error: Exception | None) -> None:
            self.pendingJobs -= 1
            self.onChanged()
            on_done(result, error)

        call = next(job)
        image = volume.GetImageData()
        self.prepare()
        self.worker.submit(*call, advance)
        self.pendingJobs += 1
        self.onChanged()

    def _wait_for(self, job: Job[Result], volume: slicer.vtkMRMLScalarVolumeNode) -> Result:
        """The application stays responsive meanwhile."""
        replies: list[tuple[Any, Exception | None]] = []
        self._start(job, volume, lambda result, error: replies.append((result, error)))
        while not replies:
            time.sleep(0.005)
            self.worker.poll()
            slicer.app.processEvents()
        result, error = replies[0]
        if error:
            raise error
        return result

    def _prepared(self, device_name: str | None, error: Exception | None) -> None:
        self.deviceName = device_name
        if error and not isinstance(error, CancelledError):
            self.onWorkerError(error)
        self.onChanged()

    def _worker_died(self, error: Exception) -> None:
        was_ready, self.deviceName = self.deviceName is not None, None
        # One that dies while starting would do so for ever; the next job tries again.
        if was_ready:
            self.prepare()
        self.onWorkerError(error)
        self.onChanged()
