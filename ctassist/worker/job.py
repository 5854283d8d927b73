"""Jobs, and the driver that runs one to its end.

A job is a generator. It yields each slow call, is sent that call's result, and returns its own. So the same job
runs in this process, in a child process, or from Slicer's timer.
"""

import pkgutil
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

Result = TypeVar("Result")
Call = tuple[str, tuple[object, ...]]
"""A function, named as 'module:name', and its arguments."""
Job = Generator[Call, Any, Result]


def call_here(function: str, arguments: tuple[object, ...]) -> Any:
    """Makes a call in this process."""
    return pkgutil.resolve_name(function)(*arguments)


def run_job(job: Job[Result], call: Callable[[str, tuple[object, ...]], Any] = call_here) -> Result:
    """Runs a job and returns its result. An error in a call is raised inside the job, which may handle it."""
    with closing(job):
        try:
            request = next(job)
            while True:
                try:
                    reply = call(*request)
                except Exception as error:
                    request = job.throw(error)
                else:
                    request = job.send(reply)
        except StopIteration as end:
            return end.value
