"""One CT's nodules, with the setting, the comparison and the sign-off."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import datetime

from pydicom.uid import generate_uid

from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule.assessment import guidelines
from ctassist.nodule.assessment.change import Change, Figures
from ctassist.nodule.assessment.finding import Finding, require_choice
from ctassist.nodule.assessment.follow_up import STATUSES, FollowUp, Match
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

# The most that DICOM's person names and organisations hold.
MAX_NAME_BYTES = 64
TEXTS = {
    "draft": _("DRAFT: not reviewed."),
    "reviewed": _("Reviewed by {name}, {time}."),
    "not_compared": _("Not compared with the prior scan."),
    "proposed": _("Proposed, not confirmed: {status}."),
    "matched": _("Matches {name} of the prior scan."),
    "unlisted": _(
        "The prior scan seems to have a nodule here. Its results are signed off, so that was not added. "
        "Add it to that CT to compare."
    ),
    "unsure": _("The two scans look unlike here, so the registration may be wrong."),
}


@dataclass(frozen=True)
class Review:
    name: str
    organisation: str
    time: str
    """ISO 8601, with the offset from UTC."""
    content_key: str


@dataclass(frozen=True)
class Assessment:
    identity: StudyInfo
    entries: tuple[Finding, ...]
    setting: str | None = None
    follow_up: FollowUp | None = None
    review: Review | None = None
    """None for a draft. It is dropped if anything that was reviewed has changed."""

    def __post_init__(self) -> None:
        require_choice(self.setting, guidelines.SETTINGS)
        if self.follow_up:
            object.__setattr__(self, "follow_up", self.follow_up.among({entry.key for entry in self.entries}))
        if self.review and self.review.content_key != self._content_key():
            object.__setattr__(self, "review", None)

    def reviewed_by(self, name: str, organisation: str = "") -> "Assessment":
        name, organisation = " ".join(name.split()), " ".join(organisation.split())
        too_long = max(len(name.encode()), len(organisation.encode())) > MAX_NAME_BYTES
        if too_long or not any(map(str.isalpha, name)) or {"\\", "="} & set(name + organisation):
            raise InputError("bad_reviewer", limit=MAX_NAME_BYTES)
        if not self.entries and not self.gone:
            raise InputError("no_nodules")
        if self.follow_up and not all(link.confirmed for link in self.follow_up.links):
            raise InputError("unconfirmed_links")
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        return replace(self, review=Review(name, organisation, time, self._content_key()))

    @property
    def gone(self) -> list[Match]:
        """The prior scan's nodules that have no counterpart here."""
        return [link for link in self.follow_up.links if link.current is None] if self.follow_up else []

    def entry(self, key: str) -> Finding:
        if found := next((entry for entry in self.entries if entry.key == key), None):
            return found
        raise InputError("no_such_nodule", name=key)

    def link(self, entry: Finding) -> Match | None:
        return self.follow_up.link_of(entry.key) if self.follow_up else None

    def tracking_uid(self, entry: Finding) -> str:
        """A confirmed match carries on its prior's."""
        link = self.link(entry)
        return link.before.tracking_uid if link and link.confirmed and link.before else entry.notes.tracking_uid

    def gone_uid(self, link: Match) -> str:
        """A prior that was outlined as a nodule's counterpart shares its UID, unless the user then parts the two."""
        assert link.before
        uid = link.before.tracking_uid
        return str(generate_uid(entropy_srcs=[uid])) if uid in map(self.tracking_uid, self.entries) else uid

    def figures(self, entry: Finding) -> Figures:
        return Figures.of(entry, self.tracking_uid(entry), self.identity.kernel)

    def change(self, entry: Finding) -> Change | None:
        """Only for a confirmed match."""
        link = self.link(entry)
        if self.follow_up and link and link.confirmed and link.before:
            return Change(link.before, self.figures(entry), self.follow_up.interval_days)
        return None

    def size_band(self, entry: Finding, tr: Translate = english) -> str:
        link = self.link(entry)
        return guidelines.size_band(entry, self.setting, bool(link and link.confirmed and link.status == "new"), tr)

    def comparison(self, link: Match | None, tr: Translate = english) -> str:
        if link is None:
            return tr(TEXTS["not_compared"]) if self.follow_up else ""
        if not link.confirmed:
            proposal = tr(TEXTS["proposed"]).format(status=tr(STATUSES[link.status]).lower())
            return " ".join([proposal, *(tr(TEXTS[key]) for key in ("unsure", "unlisted") if getattr(link, key))])
        if link.current and (change := self.change(self.entry(link.current))):
            return f"{tr(TEXTS['matched']).format(name=change.before.name)} {change.text(tr)}"
        return f"{tr(STATUSES[link.status])}."

    def status(self, tr: Translate = english) -> str:
        if self.review is None:
            return tr(TEXTS["draft"])
        name = ", ".join(filter(None, (self.review.name, self.review.organisation)))
        return tr(TEXTS["reviewed"]).format(name=name, time=self.review.time[:16].replace("T", " "))

    def _content_key(self) -> str:
        """Of what a reviewer answers for. Stored reviews rest on it, so it must stay as it is in every release."""
        entries = [
            [
                *(e.key, e.name, e.nodule.mask.shape_key, f"{e.nodule.volume_mm3:.0f} {e.nodule.mean_hu:.2f}"),
                *(e.notes.type, e.notes.lobe, sorted(e.notes.benign), e.notes.comment),
                {kind: f"{axis.length_mm:.2f}" for kind, axis in sorted(e.dragged.items())},
            ]
            for e in self.entries
        ]
        links = [
            [link.status, link.current, link.confirmed, link.before and _signed(link.before)]
            for link in (self.follow_up.links if self.follow_up else ())
        ]
        days = self.follow_up and float(self.follow_up.interval_days)
        return hashlib.sha256(json.dumps([entries, self.setting, links, days]).encode()).hexdigest()


def _signed(before: Figures) -> list[object]:
    sizes = f"{before.mean_diameter_mm:.2f} {before.volume_mm3:.0f} {before.solid_mm:.2f}"
    return [before.name, before.tracking_uid, before.type, before.whole, before.doubtful, sizes]
