"""The part of a panel that starts a batch, shows its progress, and stops or resumes it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import qt
from slicer.i18n import tr as _

from ctassist.batch import BatchResult
from ctassist.batch.output.outcome import Status
from ctassist.errors import InputError
from ctassist.worker.child import CancelledError, WorkerError
from CTAssistLib import widgets
from CTAssistLib.batch import Batch, start_batch
from CTAssistLib.batch_dialog import BatchDialog
from CTAssistLib.batch_request import BatchRequest
from CTAssistLib.dependencies import SetUpError
from CTAssistLib.messages import describe_error


class BatchOptions(NamedTuple):
    """What a panel's controls say now."""

    values: Mapping[str, Any]
    """For `run_batch`."""
    words: str


class BatchBox:
    """Embed `new_button` and `widget`. The batch has a process of its own, so the panel can be used meanwhile.

    Args:
        job: 'nodule', 'optic' or 'upscale'.
        options: Gives the panel's options, when the user asks for a new batch.
        on_finished: Gets the output folder of a batch that has ended.
    """

    def __init__(self, job: str, options: Callable[[], BatchOptions], on_finished: Callable[[Path], object]) -> None:
        self._job, self._options, self._on_finished = job, options, on_finished
        self.batch: Batch | None = None
        """The one that is running."""
        self.dialog: BatchDialog | None = None
        self._stopped: BatchRequest | None = None
        self.new_button = widgets.tool_button(
            _("New batch"), "table", self._ask, tip=_("Run on a folder, or on series of the DICOM database")
        )
        self.cancel_button = widgets.button(_("Stop batch"), self.close)
        self.resume_button = widgets.button(_("Resume batch"), self._resume)
        self.progress, self.status = qt.QProgressBar(), widgets.label()
        self.widget = widgets.column(widgets.row(self.progress, self.cancel_button), self.status, self.resume_button)
        self._reveal = widgets.revealer(self.widget)
        self._say("")

    def start(self, request: BatchRequest) -> None:
        def progressed(done: int, total: int, _is_reused: bool) -> None:
            if not done:
                request.save()
            self.progress.maximum, self.progress.value = total, done
            self.progress.format = _("{done} of {total} cases").format(done=done, total=total)

        def ended(result: BatchResult | None, error: Exception | None) -> None:
            self.batch = None
            self._stopped = request if error and _can_resume(request, error) else None
            if error:
                self._report(error)
            elif result:
                self._say(" ".join([_tally(result), *result.remarks]))
                self._on_finished(result.folder)

        self._stopped, self.progress.maximum = None, 0
        try:
            self.batch = start_batch(
                self._job, request.cases, request.output, progress=progressed, on_done=ended, **request.options
            )
        except (InputError, WorkerError, SetUpError, OSError) as error:
            self._report(error)
        else:
            self._say("")
        self._reveal()

    def offer_to_resume(self, folder: Path) -> bool:
        """Returns whether the folder holds a batch that a panel started, and that was stopped."""
        request = None if self.batch else BatchRequest.unfinished_in(folder)
        if request:
            self._stopped = request
            self._say(_("The batch in {folder} is unfinished.").format(folder=folder.name))
        return request is not None

    def forget(self) -> None:
        """Takes away what was said of the last batch."""
        self._stopped = None
        self._say("")

    def close(self) -> None:
        """Stops the batch. Finished cases are kept."""
        if self.batch:
            self.batch.cancel()

    def _ask(self) -> None:
        values, words = self._options()
        if self.dialog:
            self.dialog.widget.deleteLater()
        self.dialog = BatchDialog(
            self.new_button.window(),
            self._job,
            words,
            lambda cases, output: self.start(BatchRequest(cases, output, values)),
        )
        self.dialog.widget.show()

    def _resume(self) -> None:
        if self._stopped:
            self.start(self._stopped)

    def _report(self, error: Exception) -> None:
        if isinstance(error, CancelledError):
            self._say(_("The batch was stopped. Its finished cases are kept."))
        else:
            self._say(describe_error(error))
            self.status.styleSheet = widgets.WARNING_STYLE

    def _say(self, text: str) -> None:
        self.status.styleSheet = ""
        widgets.set_text(self.status, text)
        is_running = self.batch is not None
        self.progress.visible = self.cancel_button.visible = is_running
        self.new_button.enabled = not is_running
        self.resume_button.visible = self._stopped is not None
        self.widget.visible = is_running or bool(text)


def _can_resume(request: BatchRequest, error: Exception) -> bool:
    """One that was refused before it began would only be refused again."""
    return not isinstance(error, InputError) or error.kind == "busy" or bool(BatchRequest.unfinished_in(request.output))


def _tally(result: BatchResult) -> str:
    cases = [outcome for outcome in result.outcomes if outcome.status is not Status.SKIPPED]
    done = sum(outcome.status is Status.DONE for outcome in cases)
    text = _("The batch has ended: {done} of {total} cases are done, in {folder}.")
    return str(text).format(done=done, total=len(cases), folder=result.folder)
