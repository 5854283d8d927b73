"""Confirming at one stroke what is suggested of a nodule, and telling what is too open for that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from ctassist.nodule.follow_up.matches import STATUSES, Match, MatchStatus
from ctassist.nodule.follow_up.matching import is_at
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

    notes: Mapping[str, Any] = field(default_factory=dict)
    """As `describe` takes them."""
    link: Match | None = None
    question: Question | None = None

    @property
    def settles(self) -> bool:
        return bool(self.notes or self.link)

    @property
    def is_pending(self) -> bool:
        return self.settles or self.question is not None

    def in_words(self, tr: Translate = english) -> str:
        words = [description.in_words(self.notes, tr)]
        if self.link and self.link.current and self.link.before:
            words.append(tr(MATCHES).format(name=self.link.before.name))
        elif self.link:
            words.append(tr(STATUSES[self.link.status]).lower())
        return "; ".join(filter(None, words))


def suggestion_for(study: Assessment, entry: Finding | None, link: Match | None) -> Suggestion:
    """Gives what is suggested of a nodule and its match, or of a nodule that only the prior has.

    The type and the lobe follow from the outline and the match, so nothing is suggested while either is in question.
    """
    if study.review:
        return Suggestion()
    if entry and has_doubtful_outline(entry):
        return Suggestion(question=Question.OUTLINE)
    if entry and study.follow_up and link is None:
        return Suggestion(question=Question.NOT_COMPARED)
    proposed = link if link and not link.confirmed else None
    question = _about_match(study, entry, proposed) if proposed else None
    if question:
        return Suggestion(question=question)
    if entry is None:
        return Suggestion(link=proposed)

    notes = study.carried(proposed) if proposed else {}
    earlier_type = link.before.description.get("type") if link and link.before else None
    if not (entry.notes.lobe or "lobe" in notes):
        if len(entry.suggested_lobes) > 1:
            question = Question.LOBE
        elif entry.suggested_lobes:
            notes["lobe"] = entry.suggested_lobes[0]
    if not (entry.notes.type or "type" in notes):
        if earlier_type in (None, entry.type):
            notes["type"] = entry.type
        else:
            question = Question.TYPE
    return Suggestion(notes, proposed, question)


def confirm_suggestion(sheet: Worksheet, key: str | None, suggestion: Suggestion) -> None:
    """Settles what `suggestion_for` gave. `key` is None for a nodule that only the prior has."""
    if suggestion.link:
        confirm(sheet, suggestion.link)
    if key and suggestion.notes:
        describe(sheet, key, **suggestion.notes)


def has_doubtful_outline(entry: Finding) -> bool:
    """Tells whether a nodule has a doubt that the reader can settle by looking, and has not."""
    return not LIMITATIONS.issuperset(entry.nodule.doubts)


def _about_match(study: Assessment, entry: Finding | None, link: Match) -> Question | None:
    assert study.follow_up
    others = [other for other in study.follow_up.links if other.pairing != link.pairing and not other.confirmed]
    if any(_may_be(link, other) or _may_be(other, link) for other in others):
        return Question.RIVALS
    # The network's own outline in the prior decides whether a nodule is new or stable, and nobody has seen it yet.
    is_unseen = link.in_retrospect or (link.before and link.before.now.doubtful and not link.before.description)
    if is_unseen or study.match_warnings(link):
        return Question.MATCH
    earlier_lobe = link.before.description.get("lobe") if link.before else None
    lobes = entry and ((entry.notes.lobe,) if entry.notes.lobe else entry.suggested_lobes)
    return Question.OTHER_LOBE if earlier_lobe and lobes and earlier_lobe not in lobes else None


def _may_be(now: Match, then: Match) -> bool:
    """Tells whether one match's nodule of this scan could be the other's nodule of the prior."""
    if not (now.current and now.place_mm and then.before):
        return False
    if (now.status, then.status) == (MatchStatus.NEW, MatchStatus.RESOLVED):
        return math.dist(now.place_mm, then.before.centre_mm) < MISREGISTERED_MM or is_at(now.place_mm, then.before)
    return is_at(now.place_mm, then.before)
