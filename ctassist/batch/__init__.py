"""Running a job over many scans, resuming it, and reviewing its cases one after another."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

if TYPE_CHECKING:
    from ctassist.batch.output.outcome import BatchResult, Outcome
    from ctassist.batch.run import run_batch
    from ctassist.batch.worklist import Worklist, WorklistCase
else:
    __getattr__, __all__ = lazy_exports(__file__)
