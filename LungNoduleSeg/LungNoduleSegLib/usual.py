"""What the reader chose last time: the guideline, and the name to sign with. Slicer's settings keep them."""

import qt

from ctassist.nodule.guidelines import SETTINGS

GROUP = "CTAssist/Reader"


def guideline() -> str | None:
    setting = _read("Guideline")
    return setting if setting in SETTINGS else None


def remember_guideline(setting: str | None) -> None:
    _write("Guideline", setting or "")


def signer() -> tuple[str, str]:
    """Gives the name and the organisation."""
    return _read("Name"), _read("Organisation")


def remember_signer(name: str, organisation: str) -> None:
    _write("Name", name)
    _write("Organisation", organisation)


def _read(key: str) -> str:
    return str(qt.QSettings().value(f"{GROUP}/{key}") or "")


def _write(key: str, text: str) -> None:
    qt.QSettings().setValue(f"{GROUP}/{key}", str(text))
