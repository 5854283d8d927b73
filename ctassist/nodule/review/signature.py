"""A signature: who signed, the key of the facts that they signed, and the conclusions that they saw."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctassist.errors import InputError
from ctassist.nodule.follow_up.matches import FollowUp
from ctassist.nodule.guidelines import Conclusions, ExamInputs, Round
from ctassist.nodule.review.candidates import CandidateList
from ctassist.nodule.review.finding import Finding, require_text

# The most that DICOM's person names and organisations hold.
MAX_NAME_BYTES = 64
# A volume such as 612.5 mm3 rounds either way, by float noise in a copy's spacing. That must not end a signature.
VOLUME_NOISE = (1.0, 1 - 1e-6, 1 + 1e-6)


@dataclass(frozen=True)
class Signature:
    """A signature. Nothing in it is ever worked out again."""

    name: str
    organisation: str
    time: str
    """ISO 8601, with the offset from UTC."""
    content_key: str
    """The hash of this CT's own facts. The signature stands while they have it."""
    uid: str = ""
    """The signed DICOM objects derive their UIDs from it. Empty if it was given with 0.3.0 or earlier."""
    release: str = ""
    conclusions: Conclusions = field(default_factory=Conclusions, repr=False)
    rounds: Mapping[str, Round] = field(default_factory=dict, repr=False)
    """Each nodule's figures in this exam, by key."""
    numbers: tuple[int, ...] = ()
    """The nodules' numbers, which no other nodule may get."""
    follow_up: FollowUp | None = field(default=None, repr=False)
    """The comparison that the conclusions rest on."""
    old_record: Mapping[str, Any] | None = field(default=None, repr=False)
    """What 0.3.0 or earlier stored in place of the last four. `old_signatures` fills those in, once it has the CT."""
    restored_from: tuple[str, ...] = ()
    """The series and instance UID of its SR, if that is of 0.5.0 or earlier and all that is left of the signature."""

    @property
    def signer(self) -> str:
        return ", ".join(filter(None, (self.name, self.organisation)))

    @property
    def minute(self) -> str:
        return self.time[:16].replace("T", " ")


def checked_signer(name: str, organisation: str) -> tuple[str, str]:
    """Tidies a name and an organisation, and refuses what DICOM could not hold."""
    name, organisation = " ".join(name.split()), " ".join(organisation.split())
    require_text(name + organisation)
    too_long = max(len(name.encode()), len(organisation.encode())) > MAX_NAME_BYTES
    if too_long or not any(map(str.isalpha, name)) or {"\\", "="} & set(name + organisation):
        raise InputError("bad_reviewer", limit=MAX_NAME_BYTES)
    return name, organisation


def content_keys(
    findings: Sequence[Finding],
    setting: str | None,
    inputs: ExamInputs,
    candidates: CandidateList | None,
    comparison: Sequence[object] = ([], None),
) -> list[str]:
    """Hashes the masks and all that the reader gave. The first is the key, and the others differ by float noise.

    Stored signatures rest on it, so it must not change: something new is appended only where it has been set.
    Only those of 0.3.0 and earlier hashed their `comparison`.
    """
    keys = []
    for factor in VOLUME_NOISE:
        signed: list[object] = [[_signed_finding(finding, factor) for finding in findings], setting, *comparison]
        if inputs.stored():
            signed.append(sorted(inputs.stored().items()))
        if candidates:
            signed.append({"search": candidates.signed_part()})
        keys.append(hashlib.sha256(json.dumps(signed).encode()).hexdigest())
    return keys


def _signed_finding(finding: Finding, volume_factor: float) -> list[object]:
    nodule, annotations = finding.nodule, finding.annotations
    signed: list[object] = [
        finding.key,
        finding.name,
        nodule.mask.shape_key,
        f"{nodule.volume_mm3 * volume_factor:.0f} {nodule.mean_hu:.2f}",
    ]
    signed += [annotations.type, annotations.lobe, sorted(annotations.benign), annotations.comment]
    signed.append({kind: f"{axis.length_mm:.2f}" for kind, axis in sorted(finding.dragged.items())})
    if annotations.side:
        signed.append({"side": annotations.side})
    if annotations.inputs.stored():
        signed.append(sorted(annotations.inputs.stored().items()))
    if nodule.checked:
        signed.append("checked")
    return signed
