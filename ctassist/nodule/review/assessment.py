"""Everything that a report says about one CT."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import ctassist
from ctassist.errors import InputError
from ctassist.io.dicom.study_info import StudyInfo
from ctassist.nodule import guidelines
from ctassist.nodule.follow_up.matches import STATUSES, FollowUp, Match, MatchStatus, has_same_grounds
from ctassist.nodule.guidelines import Advice, Change, Conclusions, Exam, ExamInputs, Round, Setting, Timeline
from ctassist.nodule.lungs import Lobe
from ctassist.nodule.measurement.hints import Hint
from ctassist.nodule.review import description, rounds
from ctassist.nodule.review.candidates import CandidateList, CandidateState, ListedCandidate
from ctassist.nodule.review.finding import Finding, new_uid, require_choice
from ctassist.nodule.review.signature import Signature, checked_signer, content_keys
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

TEXTS = {
    "draft": _("DRAFT: not reviewed."),
    "reviewed": _("Reviewed by {name}, {time}."),
    "amends": _("This amends the report that {name} signed on {time}."),
    "amends_category": _("This amends the report that {name} signed on {time}, as Lung-RADS {category}."),
    "grounds_changed": _(
        "The prior's results have changed since this report was signed. It stands as signed until it is amended."
    ),
    "other_rules": _("This was signed with CTAssist {release}. Today's rules give another result: {result}."),
    "for_the_reader": _("they leave it to the reader"),
    "not_compared": _("Not compared with the prior scan."),
    "proposed": _("Proposed, not confirmed: {status}."),
    "asked_again": _("It was confirmed, but the prior's results have changed since."),
    "carried": _("Confirming keeps its earlier description: {words}."),
    "matched": _("Matches {name} of the prior scan."),
    "in_retrospect": _("Seen in retrospect in the prior scan, where it was not listed."),
    "open": _("Its match in the prior's own results is not confirmed, so its earlier rounds are unknown."),
    "unlisted": _("The prior scan seems to have a nodule here. Compare again to measure it."),
    "unsure": _("The two scans differ round this nodule, so the registration may be wrong."),
    "anatomy_differs": _("The anatomy of the two scans differs: check that they are of one patient."),
}
SIGNED_WARNINGS = {
    "open": _("Its rounds before the prior scan are unknown."),
    "unlisted": _("The prior scan seems to have a nodule here, which was not measured."),
    "unsure": _("The two scans differ round this nodule, which limits the comparison."),
    "anatomy_differs": _("The anatomy of the two scans differs, so they may not be of one patient."),
}
"""A signed report states these, and asks nothing of its reader."""


@dataclass(frozen=True)
class Assessment:
    """`Worksheet.assessment` makes it. A signed one has the comparison and the conclusions that its reader saw."""

    identity: StudyInfo
    entries: tuple[Finding, ...]
    setting: str | None = None
    follow_up: FollowUp | None = None
    signature: Signature | None = None
    """None for a draft."""
    inputs: ExamInputs = field(default_factory=ExamInputs)
    """What the reader says of the patient and the exam. A draft has the header's age and sex where those lack."""
    candidates: CandidateList | None = None
    """None if the CT was not searched."""
    lacks_lung: bool = False
    """A screening scan, or one without nodules under another guideline, does not show all of the lungs."""
    superseded: tuple[Signature, ...] = ()
    """The signatures that it amends, oldest first."""
    amendment: "Assessment | None" = field(default=None, repr=False, compare=False)
    """Of a signed one: the draft that amending it would give, on the prior as that is now."""

    def __post_init__(self) -> None:
        require_choice(self.setting, guidelines.SETTINGS)

    # The nodules and the candidates.

    def finding(self, key: str) -> Finding:
        """Finds a nodule by its key, or refuses."""
        for finding in self.entries:
            if finding.key == key:
                return finding
        raise InputError("no_such_nodule", name=key)

    @property
    def unreviewed(self) -> list[ListedCandidate]:
        """The candidates that nobody has accepted or rejected, best first. They are not findings."""
        return self.candidates.having(CandidateState.UNREVIEWED) if self.candidates else []

    def rejected_before(self, candidate: ListedCandidate, tr: Translate = english) -> str:
        """Words that the signed prior rejected a candidate at this one's place. Empty if it did not."""
        if self.follow_up is None or candidate.number not in self.follow_up.rejected_before:
            return ""
        date = self.follow_up.prior_date
        return tr(_("rejected on {date}")).format(date=date) if date else tr(_("rejected in the prior"))

    @property
    def is_unread(self) -> bool:
        """Whether the CT was searched, and no person has listed a nodule or signed that there is none."""
        return self.candidates is not None and not self.entries and self.signature is None

    def suggested_lobes(self, finding: Finding) -> tuple[Lobe, ...]:
        """Gives the lobes that are suggested for a nodule. A signed exam has no suggestions."""
        return () if self.signature else finding.suggested_lobes

    def hints(self, finding: Finding) -> tuple[Hint, ...]:
        return () if self.signature else finding.hints

    # Over time.

    def match(self, finding: Finding) -> Match | None:
        """Finds a nodule's match. None if it was not compared."""
        return self.follow_up.match_of(finding.key) if self.follow_up else None

    @property
    def gone(self) -> list[Match]:
        """The prior scan's nodules that have no counterpart here."""
        return [match for match in self.follow_up.links if match.current is None] if self.follow_up else []

    def tracking_uid(self, finding: Finding) -> str:
        """Gives a nodule's tracking UID. A confirmed match carries on its prior's."""
        match = self.match(finding)
        return (
            match.before.tracking_uid
            if match and match.confirmed and match.before
            else finding.annotations.tracking_uid
        )

    def gone_uid(self, match: Match) -> str:
        """Gives the tracking UID of a prior nodule that has no counterpart.

        0.3.0 gave a counterpart that it outlined its nodule's UID, so that needs another once the two are parted.
        """
        assert match.before
        uid = match.before.tracking_uid
        return new_uid(uid) if uid in map(self.tracking_uid, self.entries) else uid

    def round_of(self, finding: Finding) -> Round:
        """Gives a nodule's figures in this scan: as they were signed, or else as they are measured."""
        signed = self.signature.rounds.get(finding.key) if self.signature else None
        return signed or rounds.round_of(finding, self.identity)

    def timeline(self, finding: Finding) -> Timeline:
        """Gives a nodule over all its rounds. It has only this one until its match is confirmed."""
        return rounds.timeline_of(finding, self.round_of(finding), self.follow_up)

    def change(self, finding: Finding) -> Change | None:
        """Compares a nodule with its counterpart in the last scan. None unless the match is confirmed."""
        changes = self.timeline(finding).changes
        return changes[-1] if changes else None

    def carried(self, match: Match) -> dict[str, Any]:
        """Gives what confirming a match takes over of the prior's description. It does that only once."""
        if match.confirmed or match.asked_again or not (match.current and match.before):
            return {}
        finding = self.finding(match.current)
        now = self.round_of(finding)
        # Whether it has grown does not depend on the days.
        has_grown = any(Change(replace(then, day=-1), now).suggests_growth for then in match.before.rounds)
        return description.carried(finding, match.before, has_grown)

    # What follows.

    @property
    def is_child(self) -> bool:
        """Whether the header says so, and the reader has given no age."""
        return self.inputs.age_years is None and self.identity.patient.may_be_child

    @cached_property
    def advice(self) -> Advice:
        """What the chosen guideline proposes by today's rules. A report prints `conclusions`, and never this."""
        resolved, unaccounted = [], []
        for match in self.gone:
            assert match.before
            if match.confirmed and match.status == MatchStatus.RESOLVED:
                resolved.append(match.before.name)
            else:
                unaccounted.append(match.before.name)
        exam = Exam(
            setting=Setting(self.setting) if self.setting else None,
            nodules=tuple(map(self.timeline, self.entries)),
            inputs=self.inputs,
            date=self.identity.study_date,
            lacks_lung=self.lacks_lung,
            resolved=tuple(resolved),
            unaccounted=tuple(unaccounted),
            has_unreviewed=bool(self.unreviewed),
            is_unread=self.is_unread,
            is_child=self.is_child,
        )
        return guidelines.advise(exam)

    @cached_property
    def conclusions(self) -> Conclusions:
        """The categories, the recommendation and the impression: as they were signed, or else as they are proposed."""
        return self.signature.conclusions if self.signature else guidelines.conclude(self.advice)

    @property
    def without_category(self) -> list[str]:
        """The keys of the nodules for which the guideline gives no single category or step, nor has the reader."""
        return [key for key, nodule in self.advice.nodules.items() if len(nodule.outcomes) != 1]

    # Signing.

    def content_keys(self) -> list[str]:
        findings = sorted(self.entries, key=lambda finding: finding.key)
        return content_keys(findings, self.setting, self.inputs, self.candidates)

    def signed_by(self, name: str, organisation: str = "") -> "Assessment":
        """Signs the assessment. With no nodules, that says that the CT shows none."""
        name, organisation = checked_signer(name, organisation)
        self.require_decided()
        signature = Signature(
            name,
            organisation,
            time=datetime.now().astimezone().isoformat(timespec="seconds"),
            content_key=self.content_keys()[0],
            uid=new_uid(),
            release=ctassist.__version__,
            rounds={finding.key: self.round_of(finding) for finding in self.entries},
            numbers=tuple(finding.number for finding in self.entries),
            follow_up=self.follow_up,
        )
        advice = replace(self, signature=signature).advice
        if self.setting == Setting.SCREENING and advice.needs_reader:
            if self.is_child:
                raise InputError("needs_child_category")
            names = ", ".join(self.finding(key).name for key in self.without_category)
            raise InputError("needs_category", names=names) if names else InputError("needs_exam_category")
        return replace(self, signature=replace(signature, conclusions=guidelines.conclude(advice)))

    def require_decided(self) -> None:
        """Refuses while a lobe contradicts its side, or a candidate or a match waits for the reader."""
        for finding in self.entries:
            require_consistent_side(finding)
        if self.unreviewed:
            numbers = sorted(candidate.number for candidate in self.unreviewed)
            raise InputError("unreviewed_candidates", numbers=", ".join(map(str, numbers)))
        self.require_compared()
        if self.follow_up and not all(match.confirmed for match in self.follow_up.links):
            raise InputError("unconfirmed_links")

    def require_compared(self) -> None:
        """Refuses if a nodule was added after the comparison: it may be new, or one that is proposed as resolved."""
        names = [finding.name for finding in self.entries if self.follow_up and self.match(finding) is None]
        if names:
            raise InputError("not_compared", names=", ".join(names))

    @property
    def grounds_changed(self) -> bool:
        """Whether it is signed, and the comparison would no longer be the one that was signed."""
        return self.amendment is not None and not has_same_grounds(self.follow_up, self.amendment.follow_up)

    def require_grounds(self) -> None:
        """Refuses to build on a signed comparison that no longer holds: the reader has not seen the new one."""
        if self.grounds_changed:
            raise InputError("grounds_changed")

    # In words.

    def status(self, tr: Translate = english) -> str:
        """Words who signed it, or that it is a draft."""
        if self.signature is None:
            return tr(TEXTS["draft"])
        return tr(TEXTS["reviewed"]).format(name=self.signature.signer, time=self.signature.minute)

    def notices(self, tr: Translate = english) -> list[str]:
        """Words what it amends, and that its grounds have changed."""
        lines = []
        if self.superseded:
            last = self.superseded[-1]
            category = last.conclusions.category
            text = tr(TEXTS["amends_category" if category else "amends"])
            lines.append(text.format(name=last.signer, time=last.minute, category=category))
        if self.grounds_changed:
            lines.append(tr(TEXTS["grounds_changed"]))
        return lines

    def second_thoughts(self, tr: Translate = english) -> str:
        """Tells the reader if today's rules would not give what an earlier release signed. It is in no report."""
        signature, draft = self.signature, self.amendment
        if signature is None or draft is None or signature.release == ctassist.__version__ or self.grounds_changed:
            return ""
        # As a signed one, it counts as read although it lists no nodule.
        advice = replace(draft, signature=replace(signature, rounds={})).advice
        then, category = signature.conclusions, guidelines.exam_category(advice)
        if not then.recommendation or (then.category or then.recommendation) == (
            category or guidelines.recommendation(advice)
        ):
            return ""
        result = [f"Lung-RADS {category}" if category else "", guidelines.recommendation(advice, tr)]
        words = ". ".join(filter(None, result)) or tr(TEXTS["for_the_reader"])
        return tr(TEXTS["other_rules"]).format(release=signature.release, result=words)

    def impression(self, tr: Translate = english) -> list[str]:
        """Words the impression for the reader at work: as it was signed, or else with the guideline's hints."""
        return list(self.conclusions.impression) if self.signature else guidelines.impression(self.advice, tr)

    def rule(self, finding: Finding, tr: Translate = english) -> str:
        """Words a nodule's category or step with its rule: as it was signed, or else with the guideline's hints."""
        if self.signature:
            return self.conclusions.nodules[finding.key].rule
        return guidelines.nodule_line(self.advice, finding.key, tr)

    def size_band(self, finding: Finding, tr: Translate = english) -> str:
        """Words the guideline's size band for a nodule."""
        if self.signature:
            return self.conclusions.nodules[finding.key].size_band
        return guidelines.size_band(self.advice, finding.key, tr)

    def comparison(self, match: Match | None, tr: Translate = english) -> str:
        """Words a match and its change. The registration's warnings stay after it is confirmed."""
        if match is None:
            return tr(TEXTS["not_compared"]) if self.follow_up else ""
        return " ".join([*self._match(match, tr), *self.match_warnings(match, tr)])

    def match_warnings(self, match: Match, tr: Translate = english) -> list[str]:
        applies = {
            "asked_again": match.asked_again,
            "open": match.current and match.before and match.before.is_open,
            "anatomy_differs": self.follow_up and self.follow_up.anatomy_differs,
            "unsure": match.unsure,
            "unlisted": match.unlisted,
        }
        texts = TEXTS | SIGNED_WARNINGS if self.signature else TEXTS
        return [tr(texts[name]) for name, holds in applies.items() if holds]

    def _match(self, match: Match, tr: Translate) -> list[str]:
        if not match.confirmed:
            sentences = [tr(TEXTS["proposed"]).format(status=tr(STATUSES[match.status]).lower())]
            if match.in_retrospect:
                sentences.append(tr(TEXTS["in_retrospect"]))
            if self.carried(match):
                sentences.append(tr(TEXTS["carried"]).format(words=description.in_words(self.carried(match), tr)))
            return sentences
        change = self.change(self.finding(match.current)) if match.current else None
        if change is None or match.before is None:
            return [f"{tr(STATUSES[match.status])}."]
        return [
            tr(TEXTS["in_retrospect" if match.in_retrospect else "matched"]).format(name=match.before.name),
            change.text(tr),
        ]


def require_consistent_side(finding: Finding) -> None:
    """Refuses a lobe of the other lung."""
    if finding.lobe_contradicts_side:
        raise InputError("lobe_on_other_side", name=finding.name, lobe=finding.annotations.lobe)
