"""Small widgets that every panel uses. Their colours suit Slicer's light and dark themes alike."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

import ctk
import numpy as np
import qt
import slicer
from PIL import Image

from CTAssistLib.sources import acquired
from CTAssistLib.views import overlay_ids, viewed_volume

MAX_ROWS_SHOWN = 6
ROWS_MEASURED = 25
"""A column is as wide as this many rows need. Measuring all makes filling a long table slow."""
# CTK leaves 14 pixels under a closed heading, and the panel would not fit a small screen.
COLLAPSED_HEIGHT = 2
REVEAL_MS = 150
ICONS = Path(__file__).with_name("icons")
MAIN_BUTTON_STYLE = """
    QPushButton { background: #1f6fc5; color: white; font-weight: bold; border: 0; border-radius: 4px; padding: 8px; }
    QPushButton:hover { background: #185da8; }
    QPushButton:checked, QPushButton:pressed { background: #f0a830; color: black; }
    QPushButton:disabled { background: rgba(128, 128, 128, 70); color: gray; }
"""
# In the dark theme, a tool that is on looks like one that is off.
CHECKED_STYLE = "QToolButton:checked { background: #f0a830; color: black; border: 0; border-radius: 4px; }"
WARNING_STYLE = "QLabel { background: #ffe3a8; color: black; border-radius: 3px; padding: 4px; }"

Part: TypeAlias = "qt.QWidget | qt.QLayout"


def button(text: str, action: Callable[[], object]) -> qt.QPushButton:
    widget = qt.QPushButton(text)
    widget.connect("clicked()", action)
    return widget


def main_button(text: str, action: Callable[[], object], key: str = "") -> qt.QPushButton:
    """The one button of a panel that stands out. `key` presses it, and is shown on it."""
    widget = button(_with_key(text, key), action)
    widget.styleSheet = MAIN_BUTTON_STYLE
    if key:
        _press_by_key(widget, key)
    return widget


def tool_button(
    text: str, icon: str, action: Callable[[], object], key: str = "", checkable: bool = False, tip: str = ""
) -> qt.QToolButton:
    """A button with one of the icons in `ICONS`. `key` is shown on it, and presses it while it is visible."""
    widget = qt.QToolButton()
    widget.text, widget.toolTip, widget.checkable = _with_key(text, key), tip, checkable
    if checkable:
        widget.styleSheet = CHECKED_STYLE
    widget.setIcon(qt.QIcon(str(ICONS / f"{icon}.svg")))
    widget.setToolButtonStyle(qt.Qt.ToolButtonTextBesideIcon)
    widget.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
    widget.connect("clicked()", action)
    if key:
        _press_by_key(widget, key)
    return widget


def _press_by_key(widget: qt.QAbstractButton, key: str) -> None:
    # A key that is held down must not mark one structure after another as reviewed, or undo all corrections.
    shortcut(widget, key, lambda: widget.click()).autoRepeat = False


def _with_key(text: str, key: str) -> str:
    return f"{text} ({key})" if key else text


def shortcut(owner: qt.QWidget, key: str, action: Callable[[], object]) -> qt.QShortcut:
    """A key that works while `owner` is visible and enabled. A text field that has the focus keeps its own keys."""
    found = qt.QShortcut(qt.QKeySequence(key), owner)
    found.setContext(qt.Qt.ApplicationShortcut)
    found.connect("activated()", lambda: action())
    return found


def label(text: str = "") -> qt.QLabel:
    """Wrapped plain text, so that a name which the user typed is never read as HTML."""
    widget = qt.QLabel(text)
    widget.setTextFormat(qt.Qt.PlainText)
    # Slicer makes its panel as wide as the text would like, and that moves the views under the mouse.
    widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
    widget.wordWrap = True
    return widget


def hint(text: str = "") -> qt.QLabel:
    """A label in smaller type, for what need not be read each time."""
    widget = label(text)
    font = widget.font
    if font.pointSizeF() > 0:
        font.setPointSizeF(0.9 * font.pointSizeF())
        widget.setFont(font)
    return widget


def warning(text: str = "") -> qt.QLabel:
    """A label on amber."""
    widget = label(text)
    widget.styleSheet = WARNING_STYLE
    return widget


def set_text(widget: qt.QLabel, text: str) -> None:
    """Sets a label's text, and hides the label while it has none."""
    widget.text, widget.visible = text, bool(text)


def pixmap(rgb: np.ndarray) -> qt.QPixmap:
    """An RGB array as a picture for a label. It goes through a file, since PythonQt takes no buffers."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "picture.png")
        Image.fromarray(rgb).save(path)
        return qt.QPixmap(str(path))


def check_box(text: str, action: Callable[[], object]) -> qt.QCheckBox:
    widget = qt.QCheckBox(text)
    widget.connect("clicked()", action)
    return widget


def row(*parts: Part) -> qt.QHBoxLayout:
    layout = qt.QHBoxLayout()
    add_parts(layout, *parts)
    return layout


def column(*parts: Part) -> qt.QWidget:
    widget = qt.QWidget()
    layout = qt.QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    add_parts(layout, *parts)
    return widget


def section(title: str, *parts: Part, collapsed: bool = True) -> ctk.ctkCollapsibleButton:
    """A heading that opens and closes what is under it."""
    widget = ctk.ctkCollapsibleButton()
    widget.text, widget.collapsedHeight = title, COLLAPSED_HEIGHT
    layout = qt.QVBoxLayout(widget)
    layout.setContentsMargins(4, 4, 0, 4)
    # CTK shows and hides its own children, so the parts, which do that too, are not those.
    contents = column(*parts)
    layout.addWidget(contents)
    widget.collapsed = collapsed
    reveal = revealer(widget)

    def toggled(is_collapsed: bool) -> None:
        if not is_collapsed:
            # CTK never shows contents that it hid before they were first on the screen.
            contents.show()
            reveal()

    widget.connect("contentsCollapsed(bool)", toggled)
    return widget


def revealer(widget: qt.QWidget) -> Callable[[], None]:
    """Returns a function that scrolls the module panel to a widget, once the panel has been laid out."""

    def scroll() -> None:
        area = widget.parentWidget()
        while area is not None and not area.inherits("QScrollArea"):
            area = area.parentWidget()
        if area is not None and widget.visible:
            top = widget.mapTo(area.widget(), qt.QPoint()).y()
            # The top comes last, so that it shows if not all fits.
            for y in (top + widget.height, top):
                area.ensureVisible(0, y, 0, 0)

    timer = qt.QTimer(widget)
    timer.setSingleShot(True)
    timer.connect("timeout()", scroll)
    return lambda: timer.start(REVEAL_MS)


def add_parts(layout: qt.QBoxLayout, *parts: Part) -> None:
    for part in parts:
        if part.isWidgetType():
            layout.addWidget(part)
        else:
            layout.addLayout(part)


def read_only_table(headers: list[str]) -> qt.QTableWidget:
    table = qt.QTableWidget()
    table.setColumnCount(len(headers))
    table.setHorizontalHeaderLabels(headers)
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    table.verticalHeader().hide()
    table.verticalHeader().defaultSectionSize = table.fontMetrics().height() + 8
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    table.horizontalHeader().setResizeContentsPrecision(ROWS_MEASURED)
    return table


def set_rows(table: qt.QTableWidget, count: int, limit: int = MAX_ROWS_SHOWN) -> None:
    """Sets the number of rows, and makes the table as tall as they are, up to `limit` of them."""
    table.setRowCount(count)
    rows = min(max(count, 1), limit) + 0.6
    header_height = table.horizontalHeader().sizeHint.height()
    table.setFixedHeight(round(header_height + rows * table.verticalHeader().defaultSectionSize))


def swatch(item: qt.QTableWidgetItem, colour: tuple[float, float, float]) -> None:
    item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*colour))


def highlight(item: qt.QTableWidgetItem) -> None:
    item.setBackground(qt.QBrush(qt.QColor(255, 205, 110)))
    item.setForeground(qt.QBrush(qt.QColor(0, 0, 0)))


def emphasise(item: qt.QTableWidgetItem) -> None:
    font = item.font()
    font.setBold(True)
    item.setFont(font)


def node_selector(class_name: str, none_text: str | None = None) -> "slicer.qMRMLNodeComboBox":
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [class_name]
    # Label maps count as scalar volumes.
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    if none_text:
        selector.noneEnabled, selector.noneDisplay = True, none_text
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def ct_selector() -> "slicer.qMRMLNodeComboBox":
    """A selector of CTs, which starts on the one that the views show."""
    selector = node_selector("vtkMRMLScalarVolumeNode")
    hide_overlays(selector)
    viewed = viewed_volume()
    if viewed:
        selector.setCurrentNode(acquired(viewed))
    return selector


def hide_overlays(selector: "slicer.qMRMLNodeComboBox") -> None:
    """Takes the volumes that are no CTs, such as uncertainty maps, off a selector's list."""
    selector.sortFilterProxyModel().hiddenNodeIDs = overlay_ids()


class Choice:
    """A combo box of values. `action` is called only when the user picks one."""

    def __init__(self, action: Callable[[str | None], None]) -> None:
        self._texts: list[tuple[str | None, str]] = []
        self.widget = qt.QComboBox()
        self.widget.connect("activated(int)", lambda index: action(self.values[index]))

    @property
    def values(self) -> list[str | None]:
        return [value for value, _text in self._texts]

    def show(self, texts: Mapping[str | None, str], current: object) -> None:
        """Lists each value's text, and selects the value `current`."""
        if list(texts.items()) != self._texts:
            self._texts = list(texts.items())
            self.widget.clear()
            self.widget.addItems(list(texts.values()))
        values: list[object] = list(self.values)
        self.widget.currentIndex = values.index(current) if current in values else -1
