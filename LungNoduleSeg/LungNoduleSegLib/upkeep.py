"""Keeps the scene in step with its masks and axes, whoever edits them."""

import contextlib
from functools import partial

import numpy as np
import qt

from ctassist import nodule as engine
from ctassist.errors import InputError
from ctassist.nodule.review.editing import place_axis
from ctassist.nodule.review.locating import unlocated
from ctassist.worker.child import CancelledError, WorkerError
from CTAssistLib.logic import Done
from CTAssistLib.signals import Signal
from CTAssistLib.watcher import SceneWatcher
from LungNoduleSegLib import side_by_side
from LungNoduleSegLib.axis_lines import DragWatcher, draw_axes, remove_orphaned_axes
from LungNoduleSegLib.outlining import OutliningLogic
from LungNoduleSegLib.worksheet import (
    CT_ROLE,
    Segmentation,
    Volume,
    all_segmentations,
    find_segmentation,
    forget_removed_cts,
    worksheet_of,
)

DRAW_AXES_MS = 40
LOCATE_MS = 150


class UpkeepLogic(OutliningLogic):
    """The part of the module's logic that watches the scene. It stores what follows from each edit."""

    def __init__(self) -> None:
        super().__init__()
        self.signedAxisDragged = Signal()
        """Emits a signed CT whose axis has sprung back, and a function that places the axis after all."""
        self._watcher = SceneWatcher(all_segmentations, self.update)
        self._drawing = qt.QTimer()
        self._drawing.setSingleShot(True)
        self._drawing.connect("timeout()", self.update)
        self._drags = DragWatcher()
        self._drags.dragged.connect(self._dragged)
        self._drags.disturbed.connect(self.update)
        self._drags.watch()
        self._is_locating = False
        self._unlocatable: set[object] = set()
        self._locating = qt.QTimer()
        self._locating.setSingleShot(True)
        self._locating.connect("timeout()", self._locate_next)
        self.changed.connect(self._locate_soon)

    def update(self) -> None:
        """Brings the scene up to date with its masks: the figures, the axes, the numbers and the signatures.

        Every method that edits calls it, and so does a timer after an edit from elsewhere.
        """
        self._update_scene()
        self.changed.emit()

    def isLocating(self, volumeNode: Volume | None) -> bool:
        """Tells whether a suggested lobe is still on its way."""
        return find_segmentation(volumeNode) is not None and self._can_locate(volumeNode)

    def close(self) -> None:
        """Ends the worker process and stops following edits."""
        if self._drawing.active:
            self._update_scene()
        self._watcher.close()
        self._drags.removeObservers()
        super().close()
        self._locating.stop()

    def _update_scene(self, with_axes: bool = True) -> None:
        self._drawing.stop()
        forget_removed_cts()
        remove_orphaned_axes()
        for volume, node in all_segmentations():
            # A record that a later release wrote is left as it is. Reading it reports that.
            with contextlib.suppress(InputError):
                worksheet = worksheet_of(volume)
                assessment = worksheet.settle()
                worksheet.store_figures(assessment)
                if with_axes:
                    draw_axes(node, assessment.entries)
        self._watcher.watch()
        self._drags.watch()

    def _update_soon(self) -> None:
        """Lets the views show a new mask first. Adding a markup takes Slicer longer than all else but the network."""
        self._update_scene(with_axes=False)
        self._drawing.start(DRAW_AXES_MS)

    def _locate_soon(self) -> None:
        self._locating.start(LOCATE_MS)

    def _locate_next(self) -> None:
        """Suggests the lobes of new and changed nodules, while the worker has nothing else to do."""
        if self._is_locating or self.pendingJobs:
            return
        for volume, _node in all_segmentations():
            with contextlib.suppress(InputError):
                if self._can_locate(volume):
                    self._start_locating(volume, partial(self._located, worksheet_of(volume).ct.key))
                    return

    def _can_locate(self, volume: Volume) -> bool:
        worksheet = worksheet_of(volume)
        return bool(self.deviceName and unlocated(worksheet) and worksheet.ct.key not in self._unlocatable)

    def _start_locating(self, volume: Volume, done: Done[None]) -> None:
        self._is_locating = True
        try:
            self._start(engine.locate(worksheet_of(volume)), volume, done, in_background=True)
        except (InputError, WorkerError) as error:
            done(None, error)

    def _located(self, ct_key: object, _result: None, error: Exception | None) -> None:
        self._is_locating = False
        if error and not isinstance(error, CancelledError):
            self._unlocatable.add(ct_key)
            self.workerFailed.emit(error)

    def _dragged(self, node: Segmentation, key: str, kind: str, ends_mm: np.ndarray) -> None:
        volume = node.GetNodeReference(CT_ROLE)

        def place() -> None:
            # A refused axis springs back.
            with contextlib.suppress(InputError):
                place_axis(worksheet_of(volume), key, kind, ends_mm.tolist())
            self.update()

        if worksheet_of(volume).exam().signature:
            self.update()
            self.signedAxisDragged.emit(volume, place)
        else:
            place()

    def _scene_closing(self, *event: object) -> None:
        side_by_side.leave()
        self._drawing.stop()
        super()._scene_closing(*event)
