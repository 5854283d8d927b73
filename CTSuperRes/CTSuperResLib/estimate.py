"""What an upscaling will give, and how long it will take."""

import math
from collections.abc import Callable

from slicer.i18n import tr as _

from ctassist.progress import Pace
from ctassist.scan.slices import SliceLayout
from ctassist.superres.steps import Steps
from ctassist.superres.task import SHORT_OF_ISOTROPIC, Task, size_text
from CTAssistLib.messages import translated
from CTSuperResLib.logic import CTSuperResLogic

TIMES = " \N{MULTIPLICATION SIGN} "


class TimeEstimate:
    """Measures the speed when asked about new steps, and replaces that by a run's own pace."""

    def __init__(self, logic: CTSuperResLogic, on_measured: Callable[[], None]) -> None:
        self._logic, self._on_measured = logic, on_measured
        self._steps: Steps | None = None
        self._seconds_per_voxel: float | None = None
        self._pace = Pace()

    def forget(self) -> None:
        """Makes the next `duration` measure again, since the computer may be more or less busy by then."""
        self._steps = self._seconds_per_voxel = None

    def duration(self, task: Task) -> str:
        """Words the time that a task will take. It is empty while the speed is being measured."""
        if task.steps != self._steps and self._logic.deviceName:
            self._steps, self._seconds_per_voxel = task.steps, None
            self._logic.measureSpeed(task.steps, lambda seconds: self._measured(task.steps, seconds))
        if self._seconds_per_voxel is None or task.steps != self._steps:
            return ""
        return str(_("About {time}.")).format(time=_time(self._seconds_per_voxel * math.prod(task.source.shape)))

    def time_left(self, task: Task, done: int) -> str:
        """Words the time that a running task still needs after `done` slices."""
        if done == 0:
            self._pace = Pace()
        seconds = self._pace.seconds_per_step(done)
        if seconds is None:
            return ""
        self._steps, self._seconds_per_voxel = task.steps, seconds / math.prod(task.source.size)
        return str(_("About {time} left")).format(time=_time(seconds * (task.source.shape[0] - done)))

    def _measured(self, steps: Steps, seconds: float) -> None:
        if steps == self._steps:
            self._seconds_per_voxel = seconds
            self._on_measured()


def describe_result(task: Task) -> str:
    """Words the voxel size before and after, and the result's size."""
    sizes = str(_("From {before} mm to {after} mm.\n{shape} voxels, {size}.")).format(
        before=_spacing(task.source),
        after=_spacing(task.layout),
        shape=TIMES.join(map(str, task.layout.shape[::-1])),
        size=size_text(task.output_bytes),
    )
    return f"{sizes} {translated(SHORT_OF_ISOTROPIC)}" if task.short_of_isotropic else sizes


def _spacing(layout: SliceLayout) -> str:
    return TIMES.join(f"{mm:.2f}" for mm in layout.grid.spacing_mm[::-1])


def _time(seconds: float) -> str:
    if seconds < 90:
        return str(_("{seconds} s")).format(seconds=max(1, round(seconds)))
    return str(_("{minutes} min")).format(minutes=round(seconds / 60))
