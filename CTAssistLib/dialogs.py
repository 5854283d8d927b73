"""Questions and file dialogs. A file dialog starts in the last folder, and returns None if the user cancels."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

# Not kept in the settings: a folder's name may be a patient's.
_last_folder = Path()


def save_path(parent: qt.QWidget, title: str, name: str, *other_suffixes: str) -> Path | None:
    """Asks where to save. A name typed without the suffix of `name`, or one of `other_suffixes`, gets that suffix."""
    suffixes = ("".join(Path(name).suffixes), *other_suffixes)
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    path = _remember(qt.QFileDialog.getSaveFileName(parent, title, str(_last_folder / name), patterns))
    if path is None or path.name.lower().endswith(suffixes):
        return path
    # 'a.nrrd' becomes 'a.seg.nrrd'.
    stem = path.stem if path.suffix.lower() == Path(name).suffix else path.name
    path = path.with_name(stem + suffixes[0])
    # The dialog has asked only about the name as it was typed.
    if path.exists() and not confirm(_("{name} already exists. Replace it?").format(name=path.name)):
        return None
    return path


def open_path(parent: qt.QWidget, title: str, patterns: str = "") -> Path | None:
    return _remember(qt.QFileDialog.getOpenFileName(parent, title, str(_last_folder), patterns))


def choose_folder(parent: qt.QWidget, title: str) -> Path | None:
    return _remember(qt.QFileDialog.getExistingDirectory(parent, title, str(_last_folder)))


def confirm(question: str) -> bool:
    return bool(slicer.util.confirmOkCancelDisplay(question))


def yes_or_no(question: str) -> bool:
    """For a choice after which the work goes on either way."""
    return bool(slicer.util.confirmYesNoDisplay(question))


def _remember(chosen: str) -> Path | None:
    global _last_folder
    if not chosen:
        return None
    _last_folder = Path(chosen).parent
    return Path(chosen)
