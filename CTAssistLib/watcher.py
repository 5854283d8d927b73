"""Notices whatever changes a segment's figures: an edit, a transform, a deletion, a loaded scene."""

import itertools
from collections.abc import Callable

import qt
import slicer
from slicer.util import VTKObservationMixin

from CTAssistLib.nodes import Volume
from CTAssistLib.transforms import TransformFollower

# A brush stroke is many events; they are answered once.
SETTLE_MS = 150

Pair = tuple[Volume, slicer.vtkMRMLDisplayableNode]
"""A CT and a result that lies on it."""


class SceneWatcher(VTKObservationMixin):
    """Calls `on_changed` once a change has settled, and keeps each result of `pairs` on its CT."""

    def __init__(self, pairs: Callable[[], list[Pair]], on_changed: Callable[[], None]) -> None:
        super().__init__()
        self._pairs, self._on_changed = pairs, on_changed
        self._followers: dict[Pair, TransformFollower] = {}
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._settled)
        self.watch()

    def watch(self) -> None:
        """Observes the scene and every pair that there now is."""
        self.removeObservers()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._closing)
        for event in (scene.EndCloseEvent, scene.EndImportEvent, scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._changed)
        self._followers = {pair: self._followers.get(pair) or TransformFollower(*pair) for pair in self._pairs()}
        for moved in set(itertools.chain.from_iterable(self._followers)):
            self.addObserver(moved, moved.TransformModifiedEvent, self._moved)
        for _, node in self._followers:
            for event in (
                slicer.vtkSegmentation.SourceRepresentationModified,
                slicer.vtkSegmentation.SegmentAdded,
                slicer.vtkSegmentation.SegmentRemoved,
                slicer.vtkSegmentation.SegmentModified,
                node.DisplayModifiedEvent,
            ):
                self.addObserver(node, event, self._changed)

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()
        self._followers = {}

    def _closing(self, *_: object) -> None:
        self._followers = {}

    def _moved(self, *_: object) -> None:
        for follower in self._followers.values():
            follower.update()
        self._changed()

    def _changed(self, *_: object) -> None:
        self._timer.start(SETTLE_MS)

    def _settled(self) -> None:
        # Loading a scene lets timers run while its nodes are still incomplete.
        if slicer.mrmlScene.IsBatchProcessing():
            self._changed()
            return
        self.watch()
        self._on_changed()
