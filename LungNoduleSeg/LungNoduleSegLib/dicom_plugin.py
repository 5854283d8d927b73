"""Opens our SEG and measurement report as a CT's nodules when Slicer's DICOM module loads either."""

from pathlib import Path

import slicer
from slicer.i18n import tr as _

from ctassist.errors import InputError
from ctassist.nodule.export.report_files import read_reports
from ctassist.nodule.export.versions import TITLES, Kind
from CTAssistLib.dicom_plugin import ResultsPlugin
from CTAssistLib.sources import dicom_value
from LungNoduleSegLib import archive
from LungNoduleSegLib.worksheet import Volume

MODALITY, DESCRIPTION, STUDY = "0008,0060", "0008,103E", "0020,000D"


class NodulePlugin(ResultsPlugin):
    module = "LungNoduleSeg"
    title = _("CTAssist lung nodules")

    def ct_series_of(self, file: Path) -> str:
        """Gives the CT series of our report or its SEG. A SEG without its report is left to Slicer, for adopting."""
        if _value(file, MODALITY) == "SR":
            return next((uid for report in read_reports([file]) for uid in report.ct_series), "")
        seg = archive.seg_in(file) if _value(file, MODALITY) == "SEG" else None
        return min(seg.ct_series) if seg and archive.is_reported(seg) else ""

    def goes_along(self, file: Path, results: Path) -> bool:
        is_key_image = _value(file, DESCRIPTION).startswith(f"CTAssist {TITLES[Kind.KEY_IMAGES]}")
        return is_key_image and _value(file, STUDY) == _value(results, STUDY)

    def open(self, volume: Volume, files: list[Path]) -> tuple[Volume, list[str]]:
        """Opens the database's last amendment. The chosen files count only if no signed report amends all others.

        The panel shows the remarks.
        """
        try:
            return archive.restore(volume).volume, []
        except InputError as error:
            chosen = read_reports(files)
            if error.kind != "forked_reports" or not chosen:
                raise
        segs = map(archive.seg_in, archive.files_beside(dicom_value(volume, "SeriesInstanceUID"), "SEG"))
        theirs = [seg.path for seg in segs if seg and seg.uid in (report.seg_uid for report in chosen)]
        return archive.restore(volume, [*(report.path for report in chosen), *theirs]).volume, []


def _value(file: Path, tag: str) -> str:
    return str(slicer.dicomDatabase.fileValue(str(file), tag))
