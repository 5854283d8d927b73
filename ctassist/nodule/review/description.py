"""How a reader described a nodule, and what of that the next round takes over when its match is confirmed."""

from collections.abc import Mapping
from typing import Any

from ctassist.nodule.follow_up.earlier import EarlierNodule
from ctassist.nodule.guidelines import FORMS
from ctassist.nodule.measurement.appearance import TYPES
from ctassist.nodule.review.finding import BENIGN, LOBES, Finding, Lobe
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

SPICULATED = _("Spiculated")


def description_of(finding: Finding) -> dict[str, Any]:
    """Gives what is set, as plain data that `describe` takes."""
    annotations = finding.annotations
    given: dict[str, Any] = {"type": annotations.type, "lobe": annotations.lobe, "benign": list(annotations.benign)}
    given |= {"spiculated": annotations.inputs.spiculated, "form": annotations.inputs.form}
    return {name: value for name, value in given.items() if value}


def carried(finding: Finding, before: EarlierNodule, has_grown: bool) -> dict[str, Any]:
    """Gives what the prior's reader said and this one has not, less what this scan speaks against."""
    own = description_of(finding)
    offered: dict[str, Any] = {name: value for name, value in before.description.items() if name not in own}
    if finding.appearance.suggested_type not in (before.suggested_type, offered.get("type")):
        offered.pop("type", None)
    if "lobe" in offered and finding.side not in (None, Lobe(offered["lobe"]).side):
        del offered["lobe"]
    # These lower the category, whatever the size.
    if has_grown:
        offered.pop("benign", None)
        offered.pop("form", None)
    return offered


def in_words(description: Mapping[str, Any], tr: Translate = english) -> str:
    words = [names[description[name]] for name, names in (("type", TYPES), ("lobe", LOBES)) if name in description]
    words += [BENIGN[feature] for feature in description.get("benign", ())]
    if "form" in description:
        words.append(FORMS[description["form"]])
    if "spiculated" in description:
        words.append(SPICULATED)
    return "; ".join(tr(word).lower() for word in words)
