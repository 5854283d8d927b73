"""The panel's Share: a copy of a CT's nodules without the patient's details."""

from dataclasses import replace
from pathlib import Path

import qt

from ctassist import nodule
from ctassist.nodule.review.copying import copy_worksheet
from CTAssistLib.sharing import share_scene
from LungNoduleSegLib.worksheet import Volume, worksheet_of


def share_nodules(parent: qt.QWidget, volume: Volume) -> str:
    """Asks for a folder, and makes a copy without the patient's details there. Returns what to tell the user."""

    def write(folder: Path) -> None:
        worksheet = worksheet_of(volume)
        stored = nodule.ScanWorksheet(replace(worksheet.ct.whole_scan(), dicom=None))
        copy_worksheet(worksheet, stored)
        nodule.write_results(folder, stored)

    return share_scene(parent, write)
