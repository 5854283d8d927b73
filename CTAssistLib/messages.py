"""The engine's refusals and doubts in the application's language."""

from slicer.i18n import tr as _
from slicer.i18n import translate

from ctassist.errors import InputError
from ctassist.errors.system import as_refusal
from ctassist.wording import CONTEXTS
from ctassist.worker.child import WorkerDiedError


def translated(text: str) -> str:
    return str(translate(CONTEXTS[text], text)) if text in CONTEXTS else text


def describe_error(error: Exception) -> str:
    """An error as the user should read it."""
    if isinstance(error, WorkerDiedError):
        return str(_("The background process stopped unexpectedly, perhaps for lack of memory. Your results are safe."))
    error = as_refusal(error) or error
    if not isinstance(error, InputError):
        return str(error)
    try:
        return error.worded(translated)
    except (KeyError, IndexError, ValueError):  # A translation with a wrong placeholder.
        return str(error)
