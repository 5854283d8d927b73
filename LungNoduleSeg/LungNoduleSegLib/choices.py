"""Combo boxes without labels: the first entry of each says what it asks."""

from collections.abc import Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

from ctassist.nodule.guidelines import Category
from CTAssistLib.messages import translated
from CTAssistLib.widgets import Choice, row

LIST_WIDTH = 300


def texts_of(texts: Mapping[Any, str], unset: str) -> dict[str | None, str]:
    """Lists the engine's choices in the application's language, after the one for None."""
    return {None: unset} | {value: translated(text) for value, text in texts.items()}


def category_texts(unset: str) -> dict[str | None, str]:
    return texts_of(
        {category: _("Category {category}").format(category=category) for category in sorted(Category)}, unset
    )


def choices_row(*choices: Choice) -> qt.QHBoxLayout:
    """Puts combo boxes side by side, at equal widths. Their longest entries would make the panel too wide."""
    layout = row()
    for choice in choices:
        choice.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        choice.widget.view().setMinimumWidth(LIST_WIDTH)
        layout.addWidget(choice.widget, 1)
    return layout
