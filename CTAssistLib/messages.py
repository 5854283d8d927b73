"""The engine's refusals and doubts in the application's language."""

from slicer.i18n import translate

from ctassist.errors import MESSAGES, InputError
from ctassist.nodule.doubts import DOUBTS

CONTEXT = "CTAssist"


def describe_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(translate(CONTEXT, MESSAGES[error.kind])).format(**error.values)
    return str(error)


def describe_doubt(doubt: str) -> str:
    return str(translate(CONTEXT, DOUBTS.get(doubt, doubt)))
