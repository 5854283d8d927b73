"""The training loop, and each job's recipes. They need the `train` extra.

A recipe takes `TrainingOptions`, and trains or resumes. It returns the weights' file or folder, or None if it paused.
"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from ctassist.errors import InputError

PACKAGES = ("torch", "onnxscript")


def require_training_packages() -> None:
    """Refuses, before any work is done, if the `train` extra is not installed."""
    missing = [name for name in PACKAGES if importlib.util.find_spec(name) is None]
    if missing:
        raise InputError("needs_training_packages", packages=" and ".join(missing))


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    """Goes round work that may need the `train` extra, and refuses if an import fails for the lack of it."""
    try:
        yield
    except ModuleNotFoundError:
        require_training_packages()
        raise
