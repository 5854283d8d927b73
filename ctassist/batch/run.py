"""`run_batch`, which runs a batch on this computer or on dask's workers."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ctassist.batch.cluster import Cluster
from ctassist.batch.output.outcome import BatchResult
from ctassist.batch.settings import Settings, absolute
from ctassist.batch.steps import Progress, batch_steps
from ctassist.progress import ProgressBar
from ctassist.worker.child import Caller
from ctassist.worker.job import run_job


def run_batch(
    job: str,
    cases: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> BatchResult:
    """Runs one job over many scans. The same call resumes it, and keeps what someone has reviewed or edited.

    Args:
        job: 'nodule', 'optic' or 'upscale'.
        cases: A folder tree, or a table with a row for each scan or click.
        output: A new folder, or that of an earlier batch of this job.
        scheduler: The address of a dask scheduler, whose workers then run the cases.
        progress: Called with the cases done, their total, and whether the last one was only reused.
        **options: `weights` and `keep_folder_names`; `force`, `find` and `finder_weights` for nodules; `organs`,
            `prv_mm`, `prv_rounding`, `preferences`, `dsrf_only` and `same_patient` for the optic job; `slice_mm`,
            `pixel_mm`, `isotropic`, `scale`, `through_plane`, `thickness_mm` and `format` for upscaling. With
            references, `names` says what their own names mean, and `compare_with` is the folder of an earlier batch.

    Raises:
        InputError: If the batch as a whole cannot run. A refused case is only an outcome.

    Example:
        >>> result = run_batch("optic", "cohort", "results", prv_mm=3)
        >>> [outcome.id for outcome in result.outcomes if outcome.doubts]
        ['case-0004']
    """
    settings, folder = Settings(job, **options), Path(output).expanduser().resolve()  # type: ignore[arg-type]
    with ExitStack() as stack:
        spread = stack.enter_context(closing(Cluster(scheduler, settings, folder))).spread if scheduler else None
        caller = stack.enter_context(closing(Caller()))
        steps = batch_steps(absolute(cases), settings, folder, progress or ProgressBar("cases"), spread=spread)
        return run_job(steps, caller.make)
