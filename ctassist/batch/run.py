"""A batch on this computer, or on dask's workers."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ctassist.batch.case import BatchResult, Case, Settings
from ctassist.batch.job import Answer, Progress, batch_steps
from ctassist.progress import ProgressBar
from ctassist.worker.child import Caller
from ctassist.worker.job import run_job

PathLike = str | os.PathLike[str]


def run_batch(
    job: str,
    cases: PathLike,
    output: PathLike,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> BatchResult:
    """Runs 'nodule', 'optic' or 'upscale' over a folder tree or a table. The same call resumes it.

    The options are `weights`; `force` for nodules; `prv_mm` for the optic job; and `scale`,
    `through_plane` and `format` for upscaling. `scheduler` is the address of a dask scheduler.
    """
    settings, folder = Settings(job, **options), Path(output).expanduser().resolve()
    with ExitStack() as stack:
        spread = None
        if scheduler:
            from ctassist.batch import cluster

            client = stack.enter_context(cluster.connect(scheduler))

            def spread(cases: list[Case]) -> Iterator[Answer]:
                return stack.enter_context(closing(cluster.spread(client, cases, settings, folder)))

        source = Path(os.path.abspath(Path(cases).expanduser()))  # noqa: PTH100
        steps = batch_steps(source, settings, folder, progress or ProgressBar("cases"), spread=spread)
        return run_job(steps, stack.enter_context(closing(Caller())).call)
