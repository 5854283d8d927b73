"""Handing exported DICOM files to Slicer's own send dialog. Nothing goes until the user names where, and confirms."""

from collections.abc import Sequence
from pathlib import Path

from slicer.i18n import tr as _

from CTAssistLib.widgets import tool_button


class SendButton:
    """`widget` is shown only while there is something to send."""

    def __init__(self) -> None:
        self._files: list[Path] = []
        self._dialog: object = None
        self.widget = tool_button(
            _("Send to a DICOM server"), "send", self._send, tip=_("Opens Slicer's send dialog, which asks where")
        )
        self.offer([])

    def offer(self, files: Sequence[Path]) -> None:
        self._files = list(files)
        self.widget.visible = bool(files)
        if len(files) == 1:
            self.widget.text = _("Send {file} to a DICOM server").format(file=files[0].name.replace("&", "&&"))
        else:
            self.widget.text = _("Send to a DICOM server")

    def _send(self) -> None:
        from DICOMLib import DICOMSendDialog

        # It opens itself and returns, and Python must keep it meanwhile.
        self._dialog = DICOMSendDialog([str(file) for file in self._files])
