"""The training loop, and each job's recipes. They need the `train` extra."""

import importlib.util

from ctassist.errors import InputError

PACKAGES = ("torch", "onnxscript")


def require_training_packages() -> None:
    """Refuses, before any work is done, if the `train` extra is not installed."""
    missing = [name for name in PACKAGES if importlib.util.find_spec(name) is None]
    if missing:
        raise InputError("needs_training_packages", packages=" and ".join(missing))
