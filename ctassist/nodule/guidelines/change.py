"""How a nodule has changed between two scans. Every difference in mm is one of figures as they are printed."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from ctassist.nodule.guidelines.rounds import PART_SOLID, Round
from ctassist.nodule.measurement.size import Size, largest, rounded
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

MIN_VOLUME_RATIO = 1.25
"""Growth, as BTS and the NELSON trial define it."""
GROWTH_MM = 1.5
"""More than this is growth, as Lung-RADS defines it."""
UNLIKE_SLICE_RATIO = 1.25
SMALL_MM, SMALL_REPEAT_RATIO, REPEAT_RATIO = 8, 1.2, 1.15
"""Published limits between two scans of an unchanged nodule are 18.5 to 25.6% under 8 mm, and 12.9 to 17.1% above."""


class Verdict(StrEnum):
    """What the volume says. Each guideline judges the diameter by its own rule."""

    GROWN = auto()
    SHRUNK = auto()
    WITHIN_ERROR = auto()
    DISCORDANT = auto()
    CUT_OFF = auto()


class ChangeCaution(StrEnum):
    UNDER_A_PIXEL = auto()
    THICK = auto()
    UNLIKE_SLICES = auto()
    UNLIKE_KERNELS = auto()
    UNLIKE_PLANES = auto()
    DOUBTFUL = auto()


TEXTS: dict[str, str] = {
    "change": _(
        "Mean diameter {before_mm} to {after_mm} mm ({mm}); volume {before_mm3} to {after_mm3} mm³ ({share}), "
        "in {days} days."
    ),
    "solid": _("Solid part {before_mm} to {after_mm} mm ({mm})."),
    Verdict.GROWN: _("Volume doubling time {days} days."),
    Verdict.SHRUNK: _("The volume has fallen, so there is no doubling time."),
    Verdict.WITHIN_ERROR: _("The volume change is within measurement error, so there is no doubling time."),
    Verdict.DISCORDANT: _("The volume is up by less than 25%, so there is no doubling time."),
    Verdict.CUT_OFF: _("It was not outlined whole in both scans, so there is no doubling time."),
    ChangeCaution.UNDER_A_PIXEL: _("The change is less than a pixel in diameter, so it may be measurement error."),
    ChangeCaution.THICK: _("Slices over 2 mm thick make the change uncertain."),
    ChangeCaution.UNLIKE_SLICES: _("The scans differ in slice thickness, which alone changes the measured size."),
    ChangeCaution.UNLIKE_KERNELS: _("The scans were reconstructed with different kernels."),
    ChangeCaution.UNLIKE_PLANES: _("The plane that gives the size was not measured in both scans."),
    ChangeCaution.DOUBTFUL: _("The prior outline is marked doubtful."),
}


def doubling_days(days: float, volume_ratio: float) -> float | None:
    """Returns the volume doubling time, or None if the volume is up by less than 25%."""
    return days / math.log2(volume_ratio) if round(volume_ratio, 6) >= MIN_VOLUME_RATIO else None


@dataclass(frozen=True)
class Change:
    before: Round
    after: Round

    @property
    def days(self) -> float:
        return self.after.day - self.before.day

    @property
    def diameter_mm(self) -> float:
        """The change in the mean diameter."""
        return rounded(self.after.mean_diameter_mm - self.before.mean_diameter_mm)

    @cached_property
    def like_sizes(self) -> tuple[Size, Size]:
        """The size then and now, over the planes that were measured in both scans."""
        pairs = self._pairs or [(self.before.size, self.after.size)]
        return largest(then for then, _now in pairs), largest(now for _then, now in pairs)

    @cached_property
    def growth_mm(self) -> float:
        """The change in `like_sizes`, by which the guidelines judge growth. As a rule it is `diameter_mm`."""
        then, now = self.like_sizes
        return rounded(now.mean_mm - then.mean_mm)

    @cached_property
    def most_grown_sizes(self) -> tuple[Size, Size]:
        """The size then and now, in whichever plane shows the most growth."""
        pairs = [(self.before.size, self.after.size), *self._pairs]
        return max(pairs, key=lambda pair: rounded(pair[1].mean_mm - pair[0].mean_mm))

    @cached_property
    def most_growth_mm(self) -> float:
        then, now = self.most_grown_sizes
        return rounded(now.mean_mm - then.mean_mm)

    @property
    def volume_ratio(self) -> float:
        return self.after.volume_mm3 / self.before.volume_mm3

    @property
    def volume_percent(self) -> int:
        """The change in the volumes as they are printed, in whole mm³."""
        return round(100 * (round(self.after.volume_mm3) / max(round(self.before.volume_mm3), 1) - 1))

    @property
    def has_volumetry(self) -> bool:
        return self.before.has_volumetry and self.after.has_volumetry

    def repeat_ratio(self, mean_mm: float) -> float:
        """Gives the gain in volume that a second scan alone can show, for a nodule or a solid part of this size.

        It is less than the error against the truth, most of which the two scans share.
        """
        if not self.has_volumetry:
            return MIN_VOLUME_RATIO
        return SMALL_REPEAT_RATIO if mean_mm < SMALL_MM else REPEAT_RATIO

    @property
    def concerns_solid_part(self) -> bool:
        """False if the nodule is solid in both scans, or ground glass in both."""
        return self.before.type != self.after.type or self.after.type == PART_SOLID

    @property
    def solid_mm(self) -> float | None:
        """The change in the solid part's long axis."""
        return rounded(self.after.solid_long_mm - self.before.solid_long_mm) if self.concerns_solid_part else None

    @cached_property
    def solid_growth_mm(self) -> float:
        """The change in the solid part's mean diameter, by which the guidelines judge its growth."""
        return rounded(self.after.solid_mean_mm - self.before.solid_mean_mm) if self.concerns_solid_part else 0.0

    @property
    def solid_is_new(self) -> bool:
        return self.concerns_solid_part and self.before.solid is None and self.after.solid is not None

    @property
    def solid_has_grown(self) -> bool:
        return self.solid_is_new or self.solid_growth_mm > GROWTH_MM

    @property
    def suggests_growth(self) -> bool:
        """Whether anything says that it grew: the diameter in any plane, the solid part or the volume."""
        return self.verdict in (Verdict.GROWN, Verdict.DISCORDANT)

    @cached_property
    def verdict(self) -> Verdict:
        if not (self.before.whole and self.after.whole):
            return Verdict.CUT_OFF
        if doubling_days(self.days, self.volume_ratio) is not None:
            return Verdict.GROWN
        if self.solid_has_grown or max(self.most_growth_mm, self.solid_mm or 0) > GROWTH_MM:
            return Verdict.DISCORDANT
        return Verdict.SHRUNK if round(self.volume_ratio, 6) <= 1 / MIN_VOLUME_RATIO else Verdict.WITHIN_ERROR

    @property
    def doubling_days(self) -> float | None:
        """The volume doubling time, if it has grown."""
        return doubling_days(self.days, self.volume_ratio) if self.verdict == Verdict.GROWN else None

    @property
    def cautions(self) -> tuple[ChangeCaution, ...]:
        before, after = self.before, self.after
        thinner, thicker = sorted((before.slice_mm, after.slice_mm))
        # In a small nodule, 25% of the volume is a fraction of a pixel in diameter.
        ball_mm = [math.cbrt(6 / math.pi * each.volume_mm3) for each in (before, after)]
        under_a_pixel = abs(ball_mm[1] - ball_mm[0]) < max(before.pixel_mm, after.pixel_mm)
        applies = {
            ChangeCaution.UNDER_A_PIXEL: under_a_pixel and self.verdict in (Verdict.GROWN, Verdict.SHRUNK),
            ChangeCaution.THICK: not self.has_volumetry,
            ChangeCaution.UNLIKE_SLICES: thicker > UNLIKE_SLICE_RATIO * thinner,
            ChangeCaution.UNLIKE_KERNELS: len({before.kernel, after.kernel} - {""}) > 1,
            ChangeCaution.UNLIKE_PLANES: abs(self.growth_mm - self.diameter_mm) > after.pixel_mm,
            ChangeCaution.DOUBTFUL: before.doubtful,
        }
        return tuple(caution for caution in ChangeCaution if applies[caution])

    def text(self, tr: Translate = english) -> str:
        before, after = self.before, self.after
        sentences = [
            tr(TEXTS["change"]).format(
                **_lengths(before.mean_diameter_mm, after.mean_diameter_mm),
                before_mm3=round(before.volume_mm3),
                after_mm3=round(after.volume_mm3),
                share=f"{self.volume_percent:+}%",
                days=round(self.days),
            )
        ]
        if self.concerns_solid_part:
            sentences.append(tr(TEXTS["solid"]).format(**_lengths(before.solid_mean_mm, after.solid_mean_mm)))
        sentences.append(tr(TEXTS[self.verdict]).format(days=round(self.doubling_days or 0)))
        return " ".join([*sentences, *(tr(TEXTS[caution]) for caution in self.cautions)])

    @property
    def _pairs(self) -> list[tuple[Size, Size]]:
        return [(then, now) for then in self.before.sizes for now in self.after.sizes if then.plane == now.plane]


def _lengths(before_mm: float, after_mm: float) -> dict[str, str]:
    return {"before_mm": f"{before_mm:.1f}", "after_mm": f"{after_mm:.1f}", "mm": f"{after_mm - before_mm:+z.1f}"}
