"""The part of a panel that goes through a batch's cases: open one, correct and sign it, save it, open the next."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from ctassist.batch import Worklist, WorklistCase
from ctassist.batch.output.outcome import ReviewState
from ctassist.batch.output.record import RECORD
from ctassist.batch.output.transfers import TRANSFERS
from ctassist.batch.worklist import batch_of, require_job
from ctassist.errors import InputError
from ctassist.files import modified
from ctassist.io.results_folder import skipping_if_locked
from ctassist.worker.child import WorkerError
from CTAssistLib import dialogs, widgets
from CTAssistLib.batch import listed_as
from CTAssistLib.batch_box import BatchBox, BatchOptions
from CTAssistLib.case_table import CaseTable
from CTAssistLib.nodes import Volume
from CTAssistLib.sharing import share_button, share_folder
from CTAssistLib.volumes import add_scan

WATCH_MS = 2000


class WorklistBox:
    """Embed `widget`, call `refresh` whenever the panel refreshes, and `close` when it closes.

    Args:
        job: 'nodule' or 'optic'.
        open_results: Selects a CT and opens a folder's results on it. The folder may hold none, or not exist.
        save_results: Writes a CT's results, as they are now, into a folder.
        report: Shows an error.
        nodes_of: Gives a CT's result nodes, which leave the scene with it.
        options: Gives the panel's options for a new batch.
    """

    def __init__(
        self,
        job: str,
        open_results: Callable[[Path, Volume], object],
        save_results: Callable[[Path, Volume], object],
        report: Callable[[Exception], None],
        nodes_of: Callable[[Volume], Iterable[slicer.vtkMRMLNode | None]] = lambda volume: (),
        options: Callable[[], BatchOptions] = lambda: BatchOptions({}, ""),
    ) -> None:
        self._job, self._open_results, self._save_results = job, open_results, save_results
        self._report, self._nodes_of = report, nodes_of
        self.worklist: Worklist | None = None
        self.case_id: str | None = None
        """The case that is open, or that was open last."""
        self.volume: Volume | None = None
        self._case_folder: Path | None = None
        self._scan_key: str | None = None
        self._is_own_volume = self._is_busy = self._is_behind = False
        self._remarks: list[str] = []
        self._finished: Path | None = None
        self._record_seen: object = None
        self._watcher = qt.QTimer()
        self._watcher.connect("timeout()", self.watch)

        self.batches = BatchBox(job, options, self._batch_finished)
        self.batch_button = widgets.tool_button(_("Open batch"), "open", self._choose_batch)
        self.finished_button = widgets.button(_("Go to the new batch's worklist"), self._open_finished)
        self.save_button = widgets.tool_button(_("Save"), "save", self.save)
        self.next_button = widgets.tool_button(_("Save and next"), "next", self.save_and_next)
        self.share_button = share_button(self.share, _("Share batch"))
        self.cases = CaseTable(job, self.open_case)
        self.table = self.cases.table
        self.summary, self.alerts = widgets.hint(), widgets.warning()
        self._case_buttons = widgets.column(widgets.row(self.save_button, self.next_button, self.share_button))
        self.widget = widgets.section(
            _("Batches and worklist"),
            widgets.row(self.batches.new_button, self.batch_button),
            self.batches.widget,
            self.finished_button,
            self.alerts,
            self.cases.widget,
            self._case_buttons,
            self.summary,
        )
        self._show_cases()

    def open_batch(self, folder: Path) -> None:
        """Lists a batch's cases. Opens the one whose folder this is, or else the first that is not signed off."""
        with self._working():
            batch = batch_of(folder) or folder
            require_job(batch, self._job)
            self.widget.collapsed = False
            if self.batches.offer_to_resume(batch):
                return
            worklist = Worklist(batch)
            if self._may_leave_case():
                self.batches.forget()
                self._list(worklist)
                chosen = [case for case in worklist.cases if case.folder == folder.absolute()]
                self._open(chosen[0] if chosen else worklist.next_case())

    def holds(self, volume: Volume | None) -> bool:
        """Tells whether a CT is the case that is open."""
        return volume is not None and volume is self.volume

    def require_current(self, volume: Volume | None) -> None:
        """Refuses the open case's CT once the case has been made anew from other images."""
        if not (self.worklist and self.case_id and self.holds(volume)):
            return
        if self.worklist.scan_key(self.case_id) != self._scan_key:
            raise InputError("case_has_new_ct")

    def open_case(self, case_id: str) -> None:
        """Opens a case in place of the one that is open, which is not saved."""
        with self._working():
            if self.worklist and self._may_leave_case():
                self._open(self.worklist.case(case_id))

    def save(self) -> None:
        """Writes the open case to its folder, and its rows to the batch's summary."""
        with self._working():
            self._save()

    def save_and_next(self) -> bool:
        """Saves the open case, and opens the next that needs a reader. Returns whether a case was saved."""
        is_saved = False
        with self._working():
            is_saved = self._save()
            self._open(self._next_case())
        return is_saved

    def watch(self) -> None:
        """Takes in what another program has added to the batch. Tells the reader if the open case is out of date."""
        if self.worklist is None or self._is_busy:
            return
        # While a run is unfinished, or the drive is away, the list stays as it was.
        with contextlib.suppress(InputError, OSError):
            seen = [modified(self.worklist.folder / name) for name in (RECORD, TRANSFERS)]
            if self._is_behind:
                self._write_back()
            elif seen != self._record_seen:
                self.worklist.reload()
            else:
                return
            self._record_seen = seen
            self._show_cases()
            try:
                self.require_current(self.volume)
            except InputError as error:
                self._report(error)

    def close(self) -> None:
        self._watcher.stop()
        self.cases.close()
        self.batches.close()

    def share(self) -> None:
        """Makes a copy of the whole batch, as it was last saved, without the patients' details."""
        with self._working():
            if self.worklist:
                self._remarks = [share_folder(self.widget, self.worklist.folder)]

    def refresh(self) -> None:
        if self.volume is not None and self.volume.GetScene() is None:
            self.volume = None
        is_idle = not self._is_busy
        self.batch_button.enabled = self.table.enabled = self.finished_button.enabled = is_idle
        self.finished_button.visible = self._finished is not None
        self._case_buttons.visible = self.worklist is not None
        self.next_button.text = _("Open next") if self.volume is None else _("Save and next")
        self.save_button.enabled = is_idle and self.volume is not None
        self.next_button.enabled = self.share_button.enabled = is_idle and self.worklist is not None
        self.summary.text = self._summary()
        self._show_alerts()

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        """Reports errors, and disables the buttons: the application runs on while a callback waits for its worker."""
        self._is_busy, self._remarks = True, []
        self.refresh()
        try:
            yield
        except (InputError, WorkerError, OSError) as error:
            self._report(error)
        finally:
            self._is_busy = False
            self._show_cases()

    def _choose_batch(self) -> None:
        folder = dialogs.choose_folder(self.widget, _("The output folder of a batch"))
        if folder:
            self.open_batch(folder)

    def _batch_finished(self, folder: Path) -> None:
        """Opens its first case only in an empty scene: the user may be reading another patient by now."""
        if self.worklist and self.worklist.folder.resolve() == folder:
            self.watch()
        elif self.volume is not None or self._is_busy:
            self._finished = folder
            self.refresh()
        else:
            with self._working():
                self._list(worklist := Worklist(folder))
                if self.widget.visible and not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
                    self._open(worklist.next_case())

    def _open_finished(self) -> None:
        if self._finished:
            self.open_batch(self._finished)

    def _list(self, worklist: Worklist) -> None:
        self._close_case()
        self.worklist, self.case_id, self.widget.collapsed = worklist, None, False
        self._finished = None
        self.cases.filter.text = ""
        self._watcher.start(WATCH_MS)
        with skipping_if_locked():
            self._write_back()

    def _next_case(self) -> WorklistCase | None:
        """The last case comes round again if it has left the scene unsigned."""
        if self.worklist is None:
            return None
        return self.worklist.next_case(self.case_id) or (self.worklist.next_case() if self.volume is None else None)

    def _may_leave_case(self) -> bool:
        if self.volume is None or not self._is_own_volume:
            return True
        question = _("Close {case}? Changes since it was last saved are lost.")
        return dialogs.confirm(question.format(case=self.cases.name_of(self.case_id)))

    def _save(self) -> bool:
        if not (self.worklist and self.case_id and self._case_folder) or self.volume is None:
            return False
        self.require_current(self.volume)
        self._save_results(self._case_folder, self.volume)
        self._scan_key = self.worklist.scan_key(self.case_id)
        self._write_back()
        return True

    def _write_back(self) -> None:
        """A listener may be adding a case just now, or a batch be running. Then `watch` tries again."""
        assert self.worklist
        try:
            self._remarks += self.worklist.write_back()
            self._is_behind = False
        except InputError as error:
            if error.kind not in ("busy", "unfinished_batch"):
                raise
            self._is_behind = True
            with contextlib.suppress(InputError):
                self.worklist.reload()

    def _open(self, case: WorklistCase | None) -> None:
        """If the case cannot be opened, none is open, so that nothing is saved over its results."""
        if case is None or self.worklist is None:
            return
        self._close_case()
        self.case_id, self._case_folder, self._is_own_volume = case.id, case.folder, case.scan_path is not None
        self.volume = add_scan(case.read_scan(), case.id) if self._is_own_volume else _volume_in_scene(case)
        try:
            self._open_results(case.folder, self.volume)
            self._scan_key = self.worklist.scan_key(case.id)
            if case.alerts:
                self.widget.collapsed = False
        except Exception:
            self._close_case()
            raise

    def _close_case(self) -> None:
        """Removes the CT that was loaded for the case, with its results. A volume of the user's own stays."""
        volume, self.volume = self.volume, None
        if volume is None or not self._is_own_volume:
            return
        for node in [*self._nodes_of(volume), volume]:
            if node is not None and node.GetScene() is not None:
                slicer.mrmlScene.RemoveNode(node)

    def _show_cases(self) -> None:
        self.cases.show(self.worklist.cases if self.worklist else [], self.case_id)
        self.refresh()

    def _show_alerts(self) -> None:
        """Spells out the open case's, and counts the others'. The heading shows them while the section is closed."""
        alerted = {case.id: case.alerts for case in (self.worklist.cases if self.worklist else ()) if case.alerts}
        count = len(alerted)
        own = alerted.pop(self.case_id, ()) if self.volume is not None and self.case_id else ()
        others = _("Marked cases were not received or sent as they should be: {count}.").format(count=len(alerted))
        widgets.set_text(self.alerts, " ".join([*own, others] if alerted else own))
        heading = _("Batches and worklist: transfer problems, {count}") if count else _("Batches and worklist")
        self.widget.text = heading.format(count=count)

    def _summary(self) -> str:
        if self.worklist is None:
            return str(_("A batch runs on many scans. Its worklist then takes you through them one after another."))
        cases = self.worklist.cases
        signed = sum(case.state is ReviewState.REVIEWED for case in cases)
        texts = [_("{signed} of {total} cases are signed off.").format(signed=signed, total=len(cases))]
        if self.volume is not None:
            texts.insert(0, _("{case} is open.").format(case=self.case_id))
        if self._next_case() is None:
            texts.append(_("There is no next case."))
        return " ".join([*texts, *filter(None, self._remarks)])


def _volume_in_scene(case: WorklistCase) -> Volume:
    """Finds the volume of a case that has no file, by the name or the series under which the batch listed it."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    found = [volume for volume in volumes if listed_as(volume) == case.link.listed_as]
    if len(found) != 1:
        raise InputError("scan_in_scene")
    return found[0]
