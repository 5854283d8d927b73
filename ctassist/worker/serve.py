"""The child's side. It reads call numbers from stdin, and ends as soon as its parent closes that or dies."""

import contextlib
import importlib.machinery
import importlib.util
import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from pathlib import Path


def serve(folder: Path) -> None:
    """Answers the calls that arrive in `folder`, in order."""
    # On Windows, loading a library that looks at stdin would hang while another thread waits on it.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    numbers: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, numbers, folder), daemon=True).start()
    while True:
        _answer(folder / f"{numbers.get()}.request")


def _listen(pipe: int, numbers: queue.SimpleQueue[str], folder: Path) -> None:
    with os.fdopen(pipe, encoding="ascii") as lines:
        for line in lines:
            numbers.put(line.strip())
    # A parent that was killed cannot clear up, and the call in hand must not write on without it.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _answer(request: Path) -> None:
    from ctassist.files import replacing

    try:
        with request.open("rb") as file:
            call = pickle.load(file)
        # On Windows a virus scanner may hold the file; it then goes with the folder.
        with contextlib.suppress(OSError):
            request.unlink()
        reply = pickle.dumps((call(), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        reply = pickle.dumps((None, _portable(error)))
    with replacing(request.with_suffix(".reply"), durable=False) as partial:
        partial.write_bytes(reply)


def _portable(error: Exception) -> Exception | str:
    """A refusal as it is, and any other error as text: unpickling it might import a network's library into Slicer."""
    from ctassist.errors import InputError
    from ctassist.errors.system import as_refusal

    if isinstance(error, InputError):
        return error
    refusal = as_refusal(error)
    if refusal:
        return refusal
    if isinstance(error, OSError):
        return error
    return "".join(traceback.format_exception(error))


def _import_engine() -> None:
    """Imports the engine that this file is part of. Slicer finds it through a path that a child does not inherit.

    Its folder goes last on the path. It may be site-packages, whose modules must not hide the standard library's.
    """
    here = Path(__file__).resolve().parent
    root = str(here.parents[1])
    sys.path[:] = [*(entry for entry in sys.path if Path(entry).resolve() != here), root]
    spec = importlib.machinery.PathFinder.find_spec("ctassist", [root])
    assert spec and spec.loader
    sys.modules["ctassist"] = engine = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(engine)


if __name__ == "__main__":
    _import_engine()
    serve(Path(sys.argv[1]))
