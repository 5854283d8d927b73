"""Jobs, and the driver that runs one to its end.

A job is a generator. It hands each slow call over with `in_worker`, and returns its own result. So the same job
runs in this process, in a child process, or from Slicer's timer.
"""

import operator
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Call = Callable[[], Any]
"""A function with its arguments. It is pickled on its way to a child, so it is no lambda and no inner function."""
Job = Generator[Call, Any, Result]


def in_worker(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job[Result]:
    """Has the job's driver make a call, as in `lungs = yield from in_worker(find_lungs, scan)`."""
    return (yield partial(function, *args, **kwargs))


def run_job(job: Job[Result], make: Callable[[Call], Any] = operator.call) -> Result:
    """Runs a job and returns its result. An error in a call is raised inside the job, which may handle it.

    `make` makes each call, by default in this process.
    """
    with closing(job):
        try:
            call = next(job)
            while True:
                try:
                    reply = make(call)
                except Exception as error:
                    call = job.throw(error)
                else:
                    call = job.send(reply)
        except StopIteration as end:
            return end.value
