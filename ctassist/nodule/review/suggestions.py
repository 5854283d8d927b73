"""Which of a nodule's suggested type, lobe and match one key may confirm, and which need the reader's own answer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from ctassist.nodule.follow_up.deciding_matches import is_at
from ctassist.nodule.follow_up.matches import STATUSES, Match, MatchStatus
from ctassist.nodule.review import description
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.comparing import confirm
from ctassist.nodule.review.editing import describe
from ctassist.nodule.review.finding import Finding
from ctassist.nodule.review.worksheet import Worksheet
from ctassist.nodule.segmentation.doubts import LIMITATIONS
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

MISREGISTERED_MM = 30.0
"""A new nodule and a resolved one that lie this near each other may be one, which the registration has missed."""


class Question(StrEnum):
    """What the reader has to answer with a control of its own."""

    OUTLINE = auto()
    NOT_COMPARED = auto()
    RIVALS = auto()
    MATCH = auto()
    OTHER_LOBE = auto()
    TYPE = auto()
    LOBE = auto()


QUESTIONS: dict[str, str] = {
    Question.OUTLINE: _("Check the doubtful outline first."),
    Question.NOT_COMPARED: _("It was added after comparing: compare again."),
    Question.RIVALS: _("Another nodule lies near its match: choose the match yourself."),
    Question.MATCH: _("Its match needs a closer look: answer it under Compare."),
    Question.OTHER_LOBE: _("Its match was in another lobe: answer it under Compare."),
    Question.TYPE: _("It looks like another type than last time: choose the type."),
    Question.LOBE: _("It lies near a fissure: choose the lobe."),
}
MATCHES = _("matches prior {name}")


@dataclass(frozen=True)
class Suggestion:
    """What confirming would settle, and the question that it would leave."""

    annotations: Mapping[str, Any] = field(default_factory=dict)
    """As `describe` takes them."""
    match: Match | None = None
    question: Question | None = None

    @property
    def settles(self) -> bool:
        return bool(self.annotations or self.match)

    @property
    def is_pending(self) -> bool:
        return self.settles or self.question is not None

    def in_words(self, tr: Translate = english) -> str:
        words = [description.in_words(self.annotations, tr)]
        if self.match and self.match.current and self.match.before:
            words.append(tr(MATCHES).format(name=self.match.before.name))
        elif self.match:
            words.append(tr(STATUSES[self.match.status]).lower())
        return "; ".join(filter(None, words))


def suggestion_for(assessment: Assessment, finding: Finding | None, match: Match | None) -> Suggestion:
    """Gives what is suggested of a nodule and its match, or of a nodule that only the prior has.

    The type and the lobe follow from the outline and the match, so nothing is suggested while either is in question.
    """
    if assessment.signature:
        return Suggestion()
    if finding and has_doubtful_outline(finding):
        return Suggestion(question=Question.OUTLINE)
    if finding and assessment.follow_up and match is None:
        return Suggestion(question=Question.NOT_COMPARED)
    proposed = match if match and not match.confirmed else None
    question = _about_match(assessment, finding, proposed) if proposed else None
    if question:
        return Suggestion(question=question)
    if finding is None:
        return Suggestion(match=proposed)

    annotations = assessment.carried(proposed) if proposed else {}
    earlier_type = match.before.description.get("type") if match and match.before else None
    if not (finding.annotations.lobe or "lobe" in annotations):
        if len(finding.suggested_lobes) > 1:
            question = Question.LOBE
        elif finding.suggested_lobes:
            annotations["lobe"] = finding.suggested_lobes[0]
    if not (finding.annotations.type or "type" in annotations):
        if earlier_type in (None, finding.type):
            annotations["type"] = finding.type
        else:
            question = Question.TYPE
    return Suggestion(annotations, proposed, question)


def confirm_suggestion(worksheet: Worksheet, key: str | None, suggestion: Suggestion) -> None:
    """Settles what `suggestion_for` gave. `key` is None for a nodule that only the prior has."""
    if suggestion.match:
        confirm(worksheet, suggestion.match)
    if key and suggestion.annotations:
        describe(worksheet, key, **suggestion.annotations)


def has_doubtful_outline(finding: Finding) -> bool:
    """Tells whether a nodule has a doubt that the reader can settle by looking, and has not."""
    return not LIMITATIONS.issuperset(finding.nodule.doubts)


def _about_match(assessment: Assessment, finding: Finding | None, match: Match) -> Question | None:
    assert assessment.follow_up
    others = [other for other in assessment.follow_up.links if other.pairing != match.pairing and not other.confirmed]
    if any(_may_be(match, other) or _may_be(other, match) for other in others):
        return Question.RIVALS
    # The network's own outline in the prior decides whether a nodule is new or stable, and nobody has seen it yet.
    is_unseen = match.in_retrospect or (match.before and match.before.now.doubtful and not match.before.description)
    if is_unseen or assessment.match_warnings(match):
        return Question.MATCH
    earlier_lobe = match.before.description.get("lobe") if match.before else None
    lobes = finding and ((finding.annotations.lobe,) if finding.annotations.lobe else finding.suggested_lobes)
    return Question.OTHER_LOBE if earlier_lobe and lobes and earlier_lobe not in lobes else None


def _may_be(now: Match, then: Match) -> bool:
    """Tells whether one match's nodule of this scan could be the other's nodule of the prior."""
    if not (now.current and now.place_mm and then.before):
        return False
    if (now.status, then.status) == (MatchStatus.NEW, MatchStatus.RESOLVED):
        return math.dist(now.place_mm, then.before.centre_mm) < MISREGISTERED_MM or is_at(now.place_mm, then.before)
    return is_at(now.place_mm, then.before)
