"""The report on the screen, before it is signed or written anywhere."""

import qt
from slicer.i18n import tr as _

from ctassist.nodule import Assessment
from ctassist.nodule.export.html_report import preview_page
from CTAssistLib.sources import report_header
from CTAssistLib.widgets import add_parts, button, row
from LungNoduleSegLib.worksheet import Volume

SIZE = (920, 680)


class ReportPreview:
    """A modal dialog, so that it never shows an outdated report, or another patient's."""

    def __init__(self, parent: qt.QWidget) -> None:
        self.dialog, self.page = qt.QDialog(parent), qt.QTextBrowser()
        self.dialog.windowTitle, self.dialog.modal = _("Preview of the report"), True
        self.dialog.resize(*SIZE)
        # Paper is white, in the dark theme too.
        self.page.styleSheet = "QTextBrowser { background: white; color: black; }"
        buttons = row()
        buttons.addStretch(1)
        buttons.addWidget(button(_("Close"), lambda: self.dialog.accept()))
        add_parts(qt.QVBoxLayout(self.dialog), self.page, buttons)
        self.dialog.connect("finished(int)", lambda: self.page.clear())

    def show(self, volume: Volume, assessment: Assessment) -> None:
        self.page.setHtml(preview_page(assessment, report_header(volume)))
        self.dialog.show()
