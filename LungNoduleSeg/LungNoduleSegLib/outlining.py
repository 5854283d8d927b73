"""A logic that outlines a nodule and stores nothing. The module's logic and the Segment Editor effect build on it."""

from collections.abc import Sequence

from ctassist.nodule import Nodule, Outliner, Request
from ctassist.nodule.segmentation.model import weights_name
from ctassist.nodule.segmentation.outline import warm_up
from ctassist.worker.job import Job
from CTAssistLib.logic import Done, WorkerLogic
from LungNoduleSegLib.worksheet import Volume, ct_of


class OutliningLogic(WorkerLogic):
    WARM_UP = warm_up
    NAME_WEIGHTS = weights_name

    def __init__(self) -> None:
        super().__init__()
        self._kept_outliner = Outliner()

    def startOutlining(self, volumeNode: Volume, click_mm: Sequence[float], force: bool, onDone: Done[Nodule]) -> None:
        """Outlines and measures the nodule at a world point, without adding it to the scene."""
        self._start(self._outline(volumeNode, Request(click_mm), force), volumeNode, onDone)

    def _outliner(self) -> Outliner:
        self._kept_outliner.weights = self.weights
        return self._kept_outliner

    def _outline(self, volume: Volume, request: Request, force: bool) -> Job[Nodule]:
        ct = ct_of(volume)
        mask, history = yield from self._outliner().segment(ct, request, force)
        return Nodule.of(ct.scan_near(mask.box), mask, history)
