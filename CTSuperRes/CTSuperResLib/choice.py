"""The part of the panel that says what to make."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from ctassist.superres.mode import MODES, Spacing, UpscalingRequest
from CTAssistLib.widgets import column, row

ONE_MM, ISOTROPIC, SLICES, PIXELS, BOTH = range(5)
FIRST_SCALE = BOTH + 1
RANGE_MM = (0.05, 10.0)


class ModeChoice:
    """A list, and under it the spacings that its current row needs."""

    def __init__(self, on_changed: Callable[[], None]) -> None:
        self._on_changed = on_changed
        self.selector = qt.QComboBox()
        self.selector.addItems(
            [
                _("1 mm slices"),
                _("Isotropic voxels"),
                _("Thinner slices"),
                _("Finer pixels"),
                _("Thinner slices and finer pixels"),
            ]
        )
        for mode in MODES:
            text = _("Thinner slices, x{scale}") if mode.through_plane else _("Pixels of a shrunk image, x{scale}")
            self.selector.addItem(text.format(scale=mode.scale))
        self.slice_box = self._length_box(_("Slices: "), 1.0, 0.25)
        self.pixel_box = self._length_box(_("Pixels: "), 0.35, 0.05)
        self._boxes = column(row(self.slice_box, self.pixel_box))
        self.layout = qt.QVBoxLayout()
        self.layout.addWidget(self.selector)
        self.layout.addWidget(self._boxes)
        self.selector.connect("currentIndexChanged(int)", self._changed)
        self._show_boxes()

    @property
    def request(self) -> UpscalingRequest:
        index, slice_mm, pixel_mm = self.selector.currentIndex, self.slice_box.value, self.pixel_box.value
        if index >= FIRST_SCALE:
            return MODES[index - FIRST_SCALE]
        return {
            ONE_MM: Spacing(slice_mm=1),
            ISOTROPIC: Spacing(isotropic=True),
            SLICES: Spacing(slice_mm=slice_mm),
            PIXELS: Spacing(pixel_mm=pixel_mm),
            BOTH: Spacing(slice_mm, pixel_mm),
        }[index]

    @property
    def words(self) -> str:
        lengths = [box.text for box in (self.slice_box, self.pixel_box) if box.isVisibleTo(self._boxes)]
        return ", ".join([self.selector.currentText, *lengths])

    def _length_box(self, prefix: str, mm: float, step_mm: float) -> qt.QDoubleSpinBox:
        box = qt.QDoubleSpinBox()
        box.prefix, box.suffix, box.decimals, box.singleStep = prefix, _(" mm"), 3, step_mm
        box.setRange(*RANGE_MM)
        box.value, box.keyboardTracking = mm, False
        box.connect("valueChanged(double)", self._changed)
        return box

    def _changed(self, _value: float) -> None:
        self._show_boxes()
        self._on_changed()

    def _show_boxes(self) -> None:
        index = self.selector.currentIndex
        self.slice_box.visible, self.pixel_box.visible = index in (SLICES, BOTH), index in (PIXELS, BOTH)
        self._boxes.visible = index in (SLICES, PIXELS, BOTH)
