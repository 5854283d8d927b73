"""Who a header says that the patient is, and how old. No record, log or message may hold any of it but the age."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from ctassist.io.dicom.identity import CHOICES

SEXES = {"F": "female", "M": "male"}
ADULT_YEARS, OLDEST_YEARS = 18, 120
UNITS_IN_A_YEAR = {"": 1, "Y": 1, "M": 12, "W": 52.18, "D": 365.25}
FIRST_BIRTH_YEAR = 1902
"""Registration desks and anonymisers write 1900 or 1901 for an unknown birth date."""
CAPPED_YEARS = 89
"""Anonymisers give everybody older one age."""
AGE_SLACK_YEARS = 2
PLACEHOLDER = re.compile(
    r"[\W_0]*|(anon\w*|de-?identified|unknown|unidentified|none|null|n/?a|no[\W_]?(id|name)|removed|patient[\W_]?id)\W*"
)
"""What stands for an ID or a name that is missing, and so is shared by many patients."""


@dataclass(frozen=True)
class Patient:
    """Each field is empty if the header lacks it, or has a placeholder."""

    id: str = field(default="", repr=False)
    issuer: str = field(default="", repr=False)
    names: frozenset[tuple[str, ...]] = field(default=frozenset(), repr=False)
    """The words of the name in each of its scripts, without case, accents and titles."""
    birth_date: date | None = field(default=None, repr=False)
    sex: str = field(default="", repr=False)
    """'female' or 'male'."""
    stated_years: int | None = field(default=None, repr=False)
    """The Patient's Age."""
    seen_on: date | None = field(default=None, repr=False)

    @classmethod
    def read(cls, text: Callable[[str], str]) -> "Patient":
        """Reads it through `text`, which looks up a DICOM keyword."""
        born, seen_on = date_in(text("PatientBirthDate")), date_in(text("StudyDate"))
        stated_years = _years_in(text("PatientAge"))
        # An anonymiser may set every date to one day. A newborn has an age in days too.
        is_too_late = born and seen_on and (born > seen_on or (born == seen_on and stated_years != 0))
        return cls(
            id=_unless_placeholder(text("PatientID")),
            issuer=text("IssuerOfPatientID").casefold(),
            names=frozenset(filter(None, map(_words_of_name, text("PatientName").split("=")))),
            birth_date=born if born and born.year >= FIRST_BIRTH_YEAR and not is_too_late else None,
            sex=SEXES.get(CHOICES["PatientSex"].get(text("PatientSex").upper(), ""), ""),
            stated_years=stated_years,
            seen_on=seen_on,
        )

    @property
    def age_years(self) -> int | None:
        """The age on the day of the study. None if it is unknown, or the birth date and the stated age disagree."""
        ages = self._ages()
        return ages[0] if ages and max(ages) - min(ages) <= 1 else None

    @property
    def may_be_child(self) -> bool:
        ages = self._ages() if self.age_years is None else [self.age_years]
        return any(years < ADULT_YEARS for years in ages)

    def is_same(self, other: "Patient") -> bool:
        """Tells whether both have one ID, and nothing else speaks against one patient. A name alone never does."""
        return bool(self.id) and self.id == other.id and not self.contradicts(other)

    def contradicts(self, other: "Patient") -> bool:
        """Tells whether anything that both headers give differs."""
        facts = ((each.id, each.issuer, each.birth_date, each.sex) for each in (self, other))
        if any(ours and theirs and ours != theirs for ours, theirs in zip(*facts, strict=True)):
            return True
        if self.names and other.names and not any(_is_one_name(a, b) for a in self.names for b in other.names):
            return True
        ours, theirs = self._birth_year(), other._birth_year()
        return ours is not None and theirs is not None and abs(ours - theirs) > AGE_SLACK_YEARS

    def _ages(self) -> list[int]:
        """Lists the age by the birth date and then the stated one, as far as they are known."""
        born, day, ages = self.birth_date, self.seen_on, []
        if born and day:
            ages.append(day.year - born.year - ((day.month, day.day) < (born.month, born.day)))
        if self.stated_years is not None:
            ages.append(self.stated_years)
        return [years for years in ages if years <= OLDEST_YEARS]

    def _birth_year(self) -> int | None:
        if self.birth_date:
            return self.birth_date.year
        if self.seen_on and self.stated_years is not None and self.stated_years < CAPPED_YEARS:
            return self.seen_on.year - self.stated_years
        return None


def date_in(text: str) -> date | None:
    """Parses a DICOM date, also one with separators."""
    found = re.fullmatch(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)", text, re.ASCII)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def _years_in(age: str) -> int | None:
    """Parses an age such as 063Y, 63 or 018M. Anonymisers write 000Y, which a baby's age in days or months is not."""
    found = re.fullmatch(r"(\d{1,3}) ?([YMWD]?)", age.upper(), re.ASCII)
    if found is None or (int(found[1]) == 0 and found[2] != "D"):
        return None
    years = int(int(found[1]) / UNITS_IN_A_YEAR[found[2]])
    return years if years <= OLDEST_YEARS else None


def _unless_placeholder(text: str) -> str:
    """A numbered one, such as ANON042, is one patient's."""
    return "" if PLACEHOLDER.fullmatch(text.casefold()) and not re.search("[1-9]", text) else text


def _words_of_name(name: str) -> tuple[str, ...]:
    """Gives the family, given and middle names. The prefix and the suffix come and go."""
    letters = unicodedata.normalize("NFKD", " ".join(name.split("^")[:3]).casefold())
    words = re.findall(r"\w+", "".join(each for each in letters if not unicodedata.combining(each) and each != "'"))
    return tuple(words) if any(map(_unless_placeholder, words)) else ()


def _is_one_name(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """A middle name may be left out, or cut to its initial."""
    return one[:2] == other[:2] and all(
        a == b or a == b[0] or b == a[0] for a, b in zip(one[2:], other[2:], strict=False)
    )
