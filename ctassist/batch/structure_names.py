"""Which structure a name means, as clinics and public data sets spell it."""

import re
import unicodedata

OPTIC = ("left nerve", "right nerve", "chiasm")
NODULE = "nodule"

_LEFT, _RIGHT = "l|lt|left|li|links|g|gauche|sx|sin|izq|izquierdo", "r|rt|right|re|rechts|d|droit|dx|dex|der|derecho"
_NERVE = (
    r"(?:opt(?:ic|ical)?(?:nerves?|nrv|nerv|n)|(?:n|nerve|nrv|nervus)opt(?:ic|icus)?|on|cnii"
    r"|sehnerv|nerfoptique|nerv(?:o|io)o[pt]tico)"
)
_PATTERNS = {
    **{name: f"(?:{side}){_NERVE}|{_NERVE}(?:{side})" for name, side in zip(OPTIC, (_LEFT, _RIGHT), strict=False)},
    OPTIC[2]: r"(?:opt(?:ic|ical)?)?chiasm[ae]?(?:opticum|optique)?|quiasma",
    NODULE: r"(?:lung|pulmonary)?(?:nodules?|nod|lesion|rundherd)\d*(?:annotation.*)?",
}


def words(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain.casefold())


def structure_of(name: str) -> str | None:
    """The whole name must match: a PRV, a margin or a partial organ is not the organ."""
    joined = "".join(words(name))
    if re.search(r"[~+]", name):
        return None
    return next((structure for structure, pattern in _PATTERNS.items() if re.fullmatch(pattern, joined)), None)
