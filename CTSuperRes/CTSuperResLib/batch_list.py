"""Upscaling many scans, and looking at each result beside its original."""

from collections.abc import Callable
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from ctassist.batch import WorklistCase
from ctassist.batch.settings import JobName
from ctassist.batch.worklist import batch_of, cases_as_made, require_job
from ctassist.errors import InputError
from ctassist.io import read_scan
from CTAssistLib import dialogs, widgets
from CTAssistLib.batch_box import BatchBox, BatchOptions
from CTAssistLib.case_table import CaseTable
from CTAssistLib.volumes import add_scan
from CTSuperResLib.logic import Volume, tie_to_original


class BatchList:
    """`on_loaded` gets a case's original and its upscaled volume. `attempt` runs an action, and shows its refusal."""

    def __init__(
        self,
        options: Callable[[], BatchOptions],
        on_loaded: Callable[[Volume, Volume], None],
        attempt: Callable[[Callable[[], object]], None],
    ) -> None:
        self._on_loaded = on_loaded
        self._listed: dict[str, WorklistCase] = {}
        self._loaded: list[Volume] = []
        self.batches = BatchBox(JobName.UPSCALE, options, lambda folder: attempt(lambda: self._list(folder)))
        self.batch_button = widgets.tool_button(_("Open batch"), "open", lambda: attempt(self._choose_batch))
        self.cases = CaseTable(JobName.UPSCALE, lambda case_id: attempt(lambda: self.open_case(case_id)))
        buttons = widgets.row(self.batches.new_button, self.batch_button)
        self.widget = widgets.section(_("Batches"), buttons, self.batches.widget, self.cases.widget)

    def open_batch(self, folder: Path) -> None:
        folder = batch_of(folder) or folder
        require_job(folder, JobName.UPSCALE)
        if not self.batches.offer_to_resume(folder):
            self._list(folder)
            self.batches.forget()

    def open_case(self, case_id: str) -> None:
        """Loads a case in place of the last one."""
        case = self._listed[case_id]
        if case.state is None:
            raise InputError("not_found", path=str(case.folder))
        (row,) = case.outcome.rows
        original, upscaled = case.read_scan(), read_scan(case.folder / str(row["file"]))
        for node in self._loaded:
            if node.GetScene() is not None:
                slicer.mrmlScene.RemoveNode(node)
        source, result = add_scan(original, case.id), add_scan(upscaled, f"{case.id} CTAssist AI-upscaled")
        self._loaded = [source, result]
        tie_to_original(result, source, str(row["weights"]))
        self._on_loaded(source, result)

    def close(self) -> None:
        self.cases.close()
        self.batches.close()

    def _choose_batch(self) -> None:
        folder = dialogs.choose_folder(self.widget, _("The output folder of a batch"))
        if folder:
            self.open_batch(folder)

    def _list(self, folder: Path) -> None:
        self._listed = {case.id: case for case in cases_as_made(folder)}
        self.widget.collapsed = False
        self.cases.show(list(self._listed.values()), None)
