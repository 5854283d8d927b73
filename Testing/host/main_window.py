"""The main window, with the scrolling module panel of Base/QTGUI/qSlicerModulePanel.cxx."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from host.pythonqt import unwrap

# What is left for a module on a screen of 1366 x 768, with Data Probe closed.
PANEL_SIZE = (480, 560)


class MainWindow(QScrollArea):
    def __init__(self):
        super().__init__()
        self.setObjectName("qSlicerMainWindow")
        self.setWidgetResizable(True)
        self.setWidget(QWidget())
        QVBoxLayout(self.widget()).setContentsMargins(0, 0, 0, 0)
        self.resize(*PANEL_SIZE)
        self._leaked_items = []

    def add_module(self, widget):
        parent = unwrap(widget.parent)
        parent.layout().setContentsMargins(0, 0, 0, 0)
        self.widget().layout().addWidget(parent, 1)
        # So the panel is never narrower than its size hint. Slicer takes that width from the views.
        parent.setSizePolicy(QSizePolicy.Minimum, parent.sizePolicy().verticalPolicy())
        parent.show()
        self.show()
        widget.enter()

    def remove_module(self, widget):
        """Slicer never deletes the layout item, and the module's next one is then not told of changes."""
        parent, layout = unwrap(widget.parent), self.widget().layout()
        widget.exit()
        self._leaked_items.append(layout.takeAt(layout.indexOf(parent)))
        parent.hide()
        parent.setParent(None)


def use_dark_theme():
    """The main colours of Base/QTGUI/qSlicerDarkStyle.cxx."""
    palette = QPalette(QColor("#323232"), QColor("#323232"))
    palette.setColor(QPalette.Base, QColor("#1e1e1e"))
    palette.setColor(QPalette.Highlight, QColor("#3ca4ff"))
    palette.setColor(QPalette.HighlightedText, Qt.white)
    QApplication.setPalette(palette)
