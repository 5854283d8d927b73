"""Running a job over many scans, resuming it, and reviewing its cases one after another."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "Case": "case",
    "parse_point": "numbers",
    "BatchResult": "outcome",
    "Outcome": "outcome",
    "ReviewState": "outcome",
    "Status": "outcome",
    "is_batch_folder": "record",
    "run_batch": "run",
    "JobName": "settings",
    "Settings": "settings",
    "VolumeFormat": "settings",
    "absolute": "settings",
    "Progress": "steps",
    "batch_steps": "steps",
    "transfer_alerts": "transfers",
    "batch_of": "worklist",
    "update_batch_of": "worklist",
    "Worklist": "worklist",
    "WorklistCase": "worklist",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.batch.case import Case as Case
    from ctassist.batch.numbers import parse_point as parse_point
    from ctassist.batch.outcome import BatchResult as BatchResult
    from ctassist.batch.outcome import Outcome as Outcome
    from ctassist.batch.outcome import ReviewState as ReviewState
    from ctassist.batch.outcome import Status as Status
    from ctassist.batch.record import is_batch_folder as is_batch_folder
    from ctassist.batch.run import run_batch as run_batch
    from ctassist.batch.settings import JobName as JobName
    from ctassist.batch.settings import Settings as Settings
    from ctassist.batch.settings import VolumeFormat as VolumeFormat
    from ctassist.batch.settings import absolute as absolute
    from ctassist.batch.steps import Progress as Progress
    from ctassist.batch.steps import batch_steps as batch_steps
    from ctassist.batch.transfers import transfer_alerts as transfer_alerts
    from ctassist.batch.worklist import Worklist as Worklist
    from ctassist.batch.worklist import WorklistCase as WorklistCase
    from ctassist.batch.worklist import batch_of as batch_of
    from ctassist.batch.worklist import update_batch_of as update_batch_of
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
