"""The engine's refusals and doubts in the application's language."""

from slicer.i18n import translate

from ctassist.errors import MESSAGES, InputError

CONTEXT = "CTAssist"


def translated(text: str) -> str:
    return str(translate(CONTEXT, text))


def describe_error(error: Exception) -> str:
    return translated(MESSAGES[error.kind]).format(**error.values) if isinstance(error, InputError) else str(error)
