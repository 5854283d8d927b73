"""Opens our RTSTRUCT as a run on its CT when Slicer's DICOM module loads it."""

from collections.abc import Sequence
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.io.dicom.rtstruct_read import StructureSet
from ctassist.optic.export.read_rtstruct import our_structure_sets
from CTAssistLib.database import series_of_study, series_value
from CTAssistLib.dicom_plugin import Loadable, ResultsPlugin
from CTAssistLib.nodes import Segmentation, Volume
from OpticNerveSegLib import store
from OpticNerveSegLib.structure_sets import open_structure_set

SLICER_RT, SLICER_RT_CONFIDENCE = "DicomRtImportExportPlugin", 1.0
MODALITY = "0008,0060"


class OpticPlugin(ResultsPlugin):
    module = "OpticNerveSeg"
    title = _("CTAssist optic pathway")
    _run: Segmentation | None = None

    def ct_series_of(self, file: Path) -> str:
        """If a set names no series, its CT is the study's only one in the same frame of reference."""
        if slicer.dicomDatabase.fileValue(str(file), MODALITY) != "RTSTRUCT":
            return ""
        structure_set = StructureSet.open(file)
        if structure_set is None or not structure_set.has_ours:
            return ""
        cts = series_of_study(structure_set.study_uid, "CT")
        own = [uid for uid in cts if structure_set.is_of(uid, series_value(uid, "FrameOfReferenceUID"))]
        return own[0] if len(own) == 1 else min(structure_set.series_uids, default="")

    def examineForImport(self, fileLists: Sequence[Sequence[str]]) -> list[Loadable]:
        """A clinic's own set is SlicerRT's to load too, since its plan and dose refer to it. A tie loads both."""
        loadables = super().examineForImport(fileLists)
        for loadable in loadables:
            if _is_left_to_slicer_rt(StructureSet.open(Path(loadable.files[0]))):
                loadable.confidence = SLICER_RT_CONFIDENCE
        return loadables

    def open(self, volume: Volume, files: list[Path]) -> tuple[Volume, list[str]]:
        latest = our_structure_sets(files)[-1]
        self._run, remarks = open_structure_set(latest.path, volume, with_others=not _is_left_to_slicer_rt(latest))
        return store.ct_of(self._run), remarks

    def load(self, loadable: Loadable) -> bool:
        is_opened = super().load(loadable)
        qt.QTimer.singleShot(0, self._present)  # The module is entered by then.
        return is_opened

    def _present(self) -> None:
        run, self._run = self._run, None
        if run and run.GetScene() and slicer.util.selectedModule() == self.module:
            slicer.util.getModuleWidget(self.module).panel.present(run)


def _is_left_to_slicer_rt(structure_set: StructureSet | None) -> bool:
    has_slicer_rt = SLICER_RT in getattr(slicer.modules, "dicomPlugins", {})
    return has_slicer_rt and structure_set is not None and not structure_set.is_ours_alone
