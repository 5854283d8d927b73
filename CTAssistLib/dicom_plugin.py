"""What the modules' DICOM plugins share. With one, Slicer's DICOM module opens our exports as results on their CT.

Slicer asks every plugin about every chosen series, keeps for each series the offers with the highest confidence, and
loads those plugin by plugin, in the order of `slicer.modules.dicomPlugins`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import qt
import slicer

from ctassist.errors import InputError
from CTAssistLib.database import files_of_series
from CTAssistLib.messages import describe_error
from CTAssistLib.nodes import Volume
from CTAssistLib.sources import dicom_value

CONFIDENCE = 1.1
"""Above 0.95 for a SEG or SR, from Slicer and QuantitativeReporting alike, and SlicerRT's 1.0. A tie loads both."""


@dataclass(eq=False)
class Loadable:
    """One series, as DICOMLib takes an offer to load it."""

    files: list[str]
    name: str
    tooltip: str
    ct_series: str
    together: list["Loadable"] = field(repr=False)
    """All offers for that CT. They are opened in one go."""
    warning: str = ""
    selected: bool = True
    confidence: float = CONFIDENCE
    opened: bool | None = None


class ResultsPlugin(ABC):
    """It has what Slicer uses of DICOMLib's DICOMPlugin, which cannot be imported while modules are being found."""

    module: ClassVar[str]
    title: ClassVar[str]

    def __init__(self) -> None:
        self.loadType = self.title
        self.tags: dict[str, str] = {}

    @abstractmethod
    def ct_series_of(self, file: Path) -> str:
        """Gives the Series Instance UID of the CT whose results a file holds, or empty text for any other file."""

    @abstractmethod
    def open(self, volume: Volume, files: list[Path]) -> tuple[Volume, list[str]]:
        """Puts the results on their CT. Returns the volume that has them, and remarks for the user."""

    def goes_along(self, file: Path, results: Path) -> bool:
        """Tells whether a series shows nothing but these results, and so need not be loaded beside them."""
        return False

    def examineForImport(self, fileLists: Sequence[Sequence[str]]) -> list[Loadable]:
        by_ct: dict[str, list[Loadable]] = {}
        series = {tuple(files): self._ct_series(Path(files[0])) for files in fileLists if files}
        ours = {Path(files[0]): ct for files, ct in series.items() if ct}
        for files, ct in series.items():
            ct = ct or next((uid for file, uid in ours.items() if self.goes_along(Path(files[0]), file)), "")
            if ct:
                name, together = slicer.dicomDatabase.fileValue(files[0], "0008,103E"), by_ct.setdefault(ct, [])
                together.append(Loadable(list(files), name or self.title, self.title, ct, together))
        return [loadable for together in by_ct.values() for loadable in together]

    def examine(self, fileLists: Sequence[Sequence[str]]) -> list[Loadable]:
        """Slicer asks this too if `examineForImport` has found nothing."""
        return []

    def examineForExport(self, item: int) -> list[object]:
        return []

    def load(self, loadable: Loadable) -> bool:
        if loadable.opened is None:
            chosen = [each for each in loadable.together if each.selected or each is loadable]
            opened = self._open(loadable.ct_series, [Path(file) for each in chosen for file in each.files])
            for each in chosen:
                each.opened = opened
        # The same offers are loaded again if the user presses Load again.
        opened, loadable.opened = bool(loadable.opened), None
        return opened

    def _ct_series(self, file: Path) -> str:
        try:
            return self.ct_series_of(file)
        except InputError:
            return ""

    def _open(self, ct_series: str, files: list[Path]) -> bool:
        try:
            volume, remarks = self.open(load_ct(ct_series), files)
        except InputError as error:
            slicer.util.warningDisplay(describe_error(error), windowTitle=self.title)
            return False
        slicer.util.setSliceViewerLayers(background=volume)
        if slicer.util.selectedModule() == "DICOM":
            qt.QTimer.singleShot(0, lambda: slicer.util.selectModule(self.module))
        if remarks:
            slicer.util.warningDisplay("\n\n".join(remarks), windowTitle=self.title)
        return True


def load_ct(series_uid: str) -> Volume:
    """Gives the loaded volume of a series, or loads it from the database as the DICOM module does."""
    if not loaded_ct(series_uid) and files_of_series(series_uid):
        from DICOMLib import DICOMUtils

        DICOMUtils.loadSeriesByUID([series_uid], enabledPluginClassNames=["DICOMScalarVolumePlugin"])
    volume = loaded_ct(series_uid)
    if volume is None:
        raise InputError("ct_not_in_database", series=series_uid)
    return volume


def loaded_ct(series_uid: str) -> Volume | None:
    """Finds the volume that was loaded last from a series."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    of_dicom = [volume for volume in volumes if volume.GetImageData() and volume.GetAttribute("DICOM.instanceUIDs")]
    return next((each for each in reversed(of_dicom) if dicom_value(each, "SeriesInstanceUID") == series_uid), None)


def register(plugin: type[ResultsPlugin]) -> None:
    """Call it when the module is made. Once all are, it moves to the end, so that a study's CT is loaded before it."""

    def put_last() -> None:
        if not hasattr(slicer.modules, "dicomPlugins"):
            slicer.modules.dicomPlugins = {}
        slicer.modules.dicomPlugins.pop(plugin.module, None)
        slicer.modules.dicomPlugins[plugin.module] = plugin

    put_last()
    slicer.app.connect("startupCompleted()", put_last)
