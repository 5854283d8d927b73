"""The part of the module's logic that opens, saves and exports results."""

import os
from collections.abc import Sequence
from pathlib import Path

from ctassist import nodule as engine
from ctassist.scan import Scan
from LungNoduleSegLib import archive, exports, folders
from LungNoduleSegLib.viewing import ViewingLogic
from LungNoduleSegLib.worksheet import SceneWorksheet, Volume, worksheet_of

PathLike = str | os.PathLike[str]


class FilingLogic(ViewingLogic):
    def openResults(self, folder: PathLike, source: Volume | Scan | PathLike | None = None) -> Volume:
        """Opens a results folder and returns its CT. `source` is that CT, if the folder does not say where it is.

        The results that it was compared with are opened too, if their CT is at hand.
        """
        volume = folders.open_results(Path(folder), Path(source) if isinstance(source, str | os.PathLike) else source)
        self.update()
        return volume

    def openPriorResults(self, folder: PathLike, source: PathLike | None = None) -> Volume:
        """Opens the last exam's results to compare with, and returns their CT. They bring all earlier rounds."""
        volume = folders.open_prior(Path(folder), None if source is None else Path(source))
        self.hideNodulesOf(volume)
        return volume

    def saveResults(self, volumeNode: Volume, folder: PathLike | None = None) -> list[str]:
        """Writes a results folder, by default the one that was opened, with its prior. Returns remarks."""
        return folders.save_results(self._to_export(volumeNode), None if folder is None else Path(folder))

    def exportCsv(self, volumeNode: Volume, path: PathLike) -> None:
        exports.write_csv(self._to_export(volumeNode), Path(path))

    def exportReport(self, volumeNode: Volume, path: PathLike) -> None:
        """Writes a printable HTML page."""
        exports.write_report(self._to_export(volumeNode), Path(path))

    def exportDicom(self, volumeNode: Volume, folder: PathLike, addToDatabase: bool = True) -> bool:
        """Writes the DICOM objects, none of which may exist yet. Returns whether Slicer's DICOM database took them."""
        return exports.write_dicom(self._to_export(volumeNode), Path(folder), addToDatabase)

    def exportToDatabase(self, volumeNode: Volume) -> None:
        """Puts the DICOM objects into Slicer's DICOM database, without a folder of their own."""
        archive.export(self._to_export(volumeNode))

    def restoreResults(self, volumeNode: Volume, files: Sequence[PathLike] | None = None) -> Volume:
        """Opens the CT's results from its SEG and report, by default the DICOM database's. Returns their volume."""
        volume = archive.restore(volumeNode, None if files is None else map(Path, files)).volume
        self.update()
        return volume

    def _to_export(self, volume: Volume) -> SceneWorksheet:
        """Waits for the suggestions that are on their way. An export alone does not start the worker."""
        if self._can_locate(volume):
            self._wait_for(engine.locate(worksheet_of(volume)), volume)
        return worksheet_of(volume)
