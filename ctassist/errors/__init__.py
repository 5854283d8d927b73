"""Refusals. Each carries a kind and values, so that a user interface can word and translate it."""

from ctassist.errors import batch, mr, networks, nodule, optic, reading, training, transfer, upscaling, writing
from ctassist.wording import Translate, english

MESSAGES = {
    **reading.MESSAGES,
    **writing.MESSAGES,
    **networks.MESSAGES,
    **nodule.MESSAGES,
    **optic.MESSAGES,
    **mr.MESSAGES,
    **upscaling.MESSAGES,
    **batch.MESSAGES,
    **transfer.MESSAGES,
    **training.MESSAGES,
}


class InputError(ValueError):
    """Base of every refusal. `kind` is a key of `MESSAGES`; `values` fill its placeholders."""

    def __init__(self, kind: str, **values: object) -> None:
        super().__init__(kind)
        self.kind = kind
        self.values = values

    def __str__(self) -> str:
        return self.worded(english)

    def worded(self, tr: Translate) -> str:
        reason = {"reason": tr(str(self.values["reason"])).format(**self.values)} if "reason" in self.values else {}
        return tr(MESSAGES[self.kind]).format(**self.values | reason)


class ClickError(InputError):
    """A click or a diameter was refused. Others on the same scan may still succeed."""


class NoNoduleError(ClickError):
    """The network sees no nodule at the click. `segment_nodule(..., force=True)` outlines it anyway."""
