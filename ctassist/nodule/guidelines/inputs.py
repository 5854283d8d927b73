"""What the reader tells the guidelines, beyond what is measured."""

from dataclasses import dataclass
from enum import StrEnum

from ctassist.errors import InputError

MAX_TEXT = 1000
MIN_AGE, MAX_AGE = 18, 120


class Setting(StrEnum):
    """Which guideline applies: Fleischner 2017, Lung-RADS v2022 or BTS 2015."""

    INCIDENTAL = "incidental"
    SCREENING = "screening"
    BTS = "bts"


class Category(StrEnum):
    """Lung-RADS categories, from the least suspicious. 0 comes last, since an incomplete exam has no other."""

    C1 = "1"
    C2 = "2"
    C3 = "3"
    C4A = "4A"
    C4B = "4B"
    C4X = "4X"
    C0 = "0"


class Form(StrEnum):
    """Findings that Lung-RADS does not classify by their size."""

    SUBSEGMENTAL_AIRWAY = "subsegmental-airway"
    CENTRAL_AIRWAY = "central-airway"
    AIRWAY_SECRETIONS = "airway-secretions"
    THICK_WALLED_CYST = "thick-walled-cyst"
    MULTILOCULAR_CYST = "multilocular-cyst"


class Risk(StrEnum):
    LOW = "low"
    HIGH = "high"


class Sex(StrEnum):
    FEMALE = "female"
    MALE = "male"


@dataclass(frozen=True)
class NoduleInputs:
    """What the reader says of one nodule. A choice can be given as its text."""

    spiculated: bool = False
    form: Form | None = None
    prior_category: Category | None = None
    """Its Lung-RADS category at the prior exam. Without it, that is inferred from its size then."""
    category: Category | None = None
    """The reader's own Lung-RADS category. It stands in place of the proposal."""

    def __post_init__(self) -> None:
        _convert_choices(self, form=Form, prior_category=Category, category=Category)

    def stored(self) -> dict[str, object]:
        """Returns what is set, under the keys that records store and signatures hash."""
        return _without_unset(
            spiculated=self.spiculated or None,
            form=self.form,
            prior_category=self.prior_category,
            category=self.category,
        )


@dataclass(frozen=True)
class ExamInputs:
    """What the reader says of the patient and the exam. None means not given."""

    risk: Risk | None = None
    """For Fleischner."""
    age_years: int | None = None
    """This and the next three are for the Brock model."""
    sex: Sex | None = None
    family_history: bool | None = None
    emphysema: bool | None = None
    category: Category | None = None
    """The reader's own Lung-RADS category for the exam, such as 0 or 4X."""
    significant_finding: str = ""
    """A finding other than lung cancer. It adds Lung-RADS's modifier S."""
    recommendation: str = ""
    """The reader's own. It stands in place of the proposal."""

    def __post_init__(self) -> None:
        _convert_choices(self, risk=Risk, sex=Sex, category=Category)
        if self.age_years is not None and not MIN_AGE <= self.age_years <= MAX_AGE:
            raise InputError("bad_age", low=MIN_AGE, high=MAX_AGE)
        for name in ("significant_finding", "recommendation"):
            text = " ".join(getattr(self, name).encode(errors="replace").decode().split())
            if len(text) > MAX_TEXT:
                raise InputError("too_long", limit=MAX_TEXT)
            object.__setattr__(self, name, text)

    def stored(self) -> dict[str, object]:
        """Returns what is set, under the keys that records store and signatures hash."""
        return _without_unset(
            risk=self.risk,
            age_years=self.age_years,
            sex=self.sex,
            family_history=self.family_history,
            emphysema=self.emphysema,
            category=self.category,
            significant_finding=self.significant_finding or None,
            recommendation=self.recommendation or None,
        )


def _convert_choices(inputs: object, **kinds: type[StrEnum]) -> None:
    for name, kind in kinds.items():
        value = getattr(inputs, name)
        if value is None:
            continue
        choices = {choice.casefold(): choice for choice in kind}
        if str(value).casefold() not in choices:
            raise InputError("bad_choice", value=value, choices=", ".join(sorted(kind)))
        object.__setattr__(inputs, name, choices[str(value).casefold()])


def _without_unset(**values: object) -> dict[str, object]:
    return {key: str(v) if isinstance(v, StrEnum) else v for key, v in values.items() if v is not None}
