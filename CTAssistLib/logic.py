"""What every module's logic does: keep a worker warm, and run jobs on it that can be cancelled."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ctassist.worker.child import CancelledError
from ctassist.worker.job import Job
from CTAssistLib import dependencies
from CTAssistLib.sources import keep_upscaling_marks
from CTAssistLib.worker import Worker

Result = TypeVar("Result")
Done = Callable[[Result | None, Exception | None], None]


class WorkerLogic(ScriptedLoadableModuleLogic):
    WARM_UP: ClassVar[str]
    """The worker function that loads the network and names the device."""
    NAME_WEIGHTS: ClassVar[str]
    """The one that loads a weights file and names it."""
    ENDS_WITH_SCENE: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self.deviceName: str | None = None
        """Where the network runs; None until `prepare` has loaded it."""
        self.weights: Path | None = None
        """None for the shipped ones."""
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
            scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel() if self.ENDS_WITH_SCENE else None),
            scene.AddObserver(scene.NodeAddedEvent, lambda *_: self._marking.start(0)),
        ]

    def prepare(self) -> None:
        """Starts loading the network in the background, so that the first job need not wait for it."""
        if missing := dependencies.missing_packages():
            text = _("Missing Python packages: {names}. Open the module's panel to install them.")
            raise dependencies.SetUpError(text.format(names=", ".join(missing)))
        if self.worker.pid is None:
            self.worker.submit(self.WARM_UP, (), self._prepared)

    def setWeights(self, path: str | os.PathLike[str] | None) -> str | None:
        """Uses a file from `ctassist train`, or with None the shipped weights. Returns the name that results record."""
        return self._wait_for(self._set_weights(path), None)

    def startSettingWeights(self, path: str | None, onDone: Done[str | None]) -> None:
        self._start(self._set_weights(path), None, onDone)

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
        self._scene_observers = []
        self._marking.stop()
        self.deviceName = None
        self.worker.stop()

    def _set_weights(self, path: str | os.PathLike[str] | None) -> Job[str | None]:
        chosen = None if path is None else Path(path).expanduser().resolve()
        name = (yield self.NAME_WEIGHTS, (chosen,)) if chosen else None
        self.weights = chosen
        return name

    def _start(self, job: Job[Result], volume: slicer.vtkMRMLScalarVolumeNode | None, on_done: Done[Result]) -> None:
        """Whatever the job refuses before its first call is raised here; later errors go to `on_done`."""

        def advance(reply: object, error: Exception | None) -> None:
            # A removed node keeps its ID, so only its scene tells that it is gone.
            if volume and (volume.GetScene() is None or volume.GetImageData() is not image):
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
            # A GPU that runs out of memory hands over to the CPU.
            if self.worker.pid and (self.deviceName or "").startswith("GPU"):
                self.worker.submit("ctassist.inference.device:describe_device", (), self._prepared)

        try:
            call = next(job)
        except StopIteration as end:
            self.onChanged()
            on_done(end.value, None)
            return
        image = volume and volume.GetImageData()
        self.prepare()
        self.worker.submit(*call, advance)
        self.pendingJobs += 1
        self.onChanged()

    def _wait_for(self, job: Job[Result], volume: slicer.vtkMRMLScalarVolumeNode | None) -> Result:
        """The application stays responsive meanwhile."""
        replies: list[tuple[Any, Exception | None]] = []
        self._start(job, volume, lambda result, error: replies.append((result, error)))
        self._wait_until(lambda: bool(replies))
        result, error = replies[0]
        if error:
            raise error
        return result

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            time.sleep(0.002)
            self.worker.poll()
            slicer.app.processEvents()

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
