"""The panel's tools for looking at the CT: two windows and a slab."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from ctassist.nodule.review.key_image import LUNG_WINDOW_HU
from CTAssistLib import slab, views
from CTAssistLib.widgets import column, row, tool_button
from LungNoduleSegLib.worksheet import Volume

MEDIASTINAL_WINDOW_HU = (-160.0, 240.0)
SLAB_MM = 10.0


class ViewBox:
    def __init__(self, volumes: Callable[[], list[Volume | None]], outlines_button: qt.QToolButton) -> None:
        """`volumes` gives the CT and its prior, which are compared in one window."""
        self._volumes = volumes
        self.lung_button = tool_button(_("Lung"), "lung", lambda: self._set_window(LUNG_WINDOW_HU), "1")
        self.mediastinum_button = tool_button(
            _("Mediastinum"), "window", lambda: self._set_window(MEDIASTINAL_WINDOW_HU), "2"
        )
        tip = _("The brightest of {mm:g} mm, in which a nodule stands out from the vessels").format(mm=SLAB_MM)
        self.slab_button = tool_button(_("MIP"), "slab", self._toggle_slab, "M", checkable=True, tip=tip)
        self.widget = column(row(self.lung_button, self.mediastinum_button, self.slab_button, outlines_button))

    def show(self, volume: Volume | None) -> None:
        self.widget.visible = volume is not None
        self.slab_button.checked = slab.is_shown()

    def show_slices(self) -> None:
        """Ends the slab, which hides a nodule's type and the fit of its outline."""
        slab.hide()
        self.slab_button.checked = False

    def _set_window(self, window_hu: tuple[float, float]) -> None:
        for volume in self._volumes():
            # The default comes first, or it would replace this choice when the views next turn to that CT.
            views.set_default_window(volume, LUNG_WINDOW_HU)
            views.set_window(volume, window_hu)

    def _toggle_slab(self) -> None:
        if self.slab_button.checked:
            slab.show(SLAB_MM)
        else:
            slab.hide()
