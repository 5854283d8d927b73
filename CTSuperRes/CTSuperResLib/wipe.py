"""A wipe in the slice views: the original left of a line, and the upscaled volume right of it."""

import slicer
import vtk
from slicer.util import VTKObservationMixin

from CTAssistLib.signals import Signal

LINE_PIXELS = 2
# A view that grows is resliced before its stencil is made anew, and fails if the old one does not reach so far.
MAX_VIEW_PIXELS = 16384


class Wipe:
    """The original is the foreground, and a stencil lets it be drawn only left of the line. No voxel is copied."""

    def __init__(self) -> None:
        self.stopped = Signal()
        self._observers = VTKObservationMixin()
        self._layer_ids: tuple[str, str] | None = None
        self._share = 0.5
        self._drawn: dict[slicer.vtkMRMLSliceLogic, tuple[int, ...]] = {}

    @property
    def is_on(self) -> bool:
        return self._layer_ids is not None

    def start(self, original: slicer.vtkMRMLScalarVolumeNode, upscaled: slicer.vtkMRMLScalarVolumeNode) -> None:
        """Shows the wipe until `stop`, or until a view is given other layers."""
        self.stop()
        self._layer_ids = (upscaled.GetID(), original.GetID())
        slicer.util.setSliceViewerLayers(background=upscaled, foreground=original, foregroundOpacity=1.0)
        for view in _views():
            self._observers.addObserver(view.GetSliceCompositeNode(), "ModifiedEvent", self._layers_changed)
            self._observers.addObserver(view.GetSliceNode(), "ModifiedEvent", self._draw)
        self._draw()

    def move_to(self, share: float) -> None:
        """Puts the line at this share of each view's width."""
        self._share = share
        self._draw()

    def stop(self) -> None:
        """Takes the original out of the views, where it would now cover the background."""
        if self._layer_ids is None:
            return
        original_id, self._layer_ids = self._layer_ids[1], None
        self._observers.removeObservers()
        self._drawn.clear()
        for view in _views():
            _set_stencils(view, None, None)
            layers = view.GetSliceCompositeNode()
            if layers.GetForegroundVolumeID() == original_id:
                layers.SetForegroundVolumeID(None)
                layers.SetForegroundOpacity(0.0)
        self.stopped.emit()

    def _layers_changed(self, layers: slicer.vtkMRMLSliceCompositeNode, _event: str) -> None:
        if (layers.GetBackgroundVolumeID(), layers.GetForegroundVolumeID()) != self._layer_ids:
            self.stop()

    def _draw(self, *_event: object) -> None:
        if self._layer_ids is None:
            return
        for view in _views():
            width, height, _depth = view.GetSliceNode().GetDimensions()
            line = round(self._share * (width + LINE_PIXELS)) - LINE_PIXELS
            if self._drawn.get(view) != (width, height, line):
                self._drawn[view] = (width, height, line)
                left, right = (0, line), (line + LINE_PIXELS, width)
                # Slicer clips the foreground to the background, so that must lie under it too.
                _set_stencils(view, _stencil(height, left, right), _stencil(height, left))


def _views() -> list[slicer.vtkMRMLSliceLogic]:
    views = slicer.app.applicationLogic().GetSliceLogics()
    return [view for view in views if view.GetSliceNode() and view.GetSliceCompositeNode()]


def _stencil(height: int, *spans: tuple[int, int]) -> vtk.vtkImageStencilData:
    """A stencil of whole columns. Each span is its first column, and the one after its last."""
    stencil = vtk.vtkImageStencilData()
    stencil.SetExtent(0, MAX_VIEW_PIXELS - 1, 0, MAX_VIEW_PIXELS - 1, 0, 0)
    stencil.AllocateExtents()
    for first, end in spans:
        if first < end:
            for row in range(height):
                stencil.InsertNextExtent(first, end - 1, row, 0)
    return stencil


def _set_stencils(
    view: slicer.vtkMRMLSliceLogic,
    background: vtk.vtkImageStencilData | None,
    foreground: vtk.vtkImageStencilData | None,
) -> None:
    view.GetBackgroundLayer().GetReslice().SetStencilData(background)
    view.GetForegroundLayer().GetReslice().SetStencilData(foreground)
    # A view draws itself again when its logic is modified.
    view.Modified()
