"""How a nodule has changed between two scans."""

import math
from dataclasses import dataclass

from ctassist.nodule.assessment.finding import Finding
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

MIN_VOLUME_RATIO = 1.25
GROWTH_MM = 1.5
THICK_SLICE_MM = 2.05
UNLIKE_SLICE_RATIO = 1.25
TEXTS = {
    "change": _("Mean diameter {before_mm} to {after_mm} mm ({mm}); volume {before_mm3} to {after_mm3} mm³ ({share})."),
    "solid": _("Solid part {before_mm} to {after_mm} mm ({mm})."),
    "grown": _("Volume doubling time {days} days."),
    "shrunk": _("The volume has fallen, so there is no doubling time."),
    "within_error": _("The volume change is within measurement error, so there is no doubling time."),
    "discordant": _(
        "The mean diameter or the solid part has grown by more than 1.5 mm. The volume has not grown beyond "
        "measurement error, so there is no doubling time. Check both outlines."
    ),
    "cut_off": _("It was not outlined whole in both scans, so there is no doubling time."),
    "thick": _("Slices over 2 mm thick make the change uncertain."),
    "unlike_slices": _("The two scans differ in slice thickness, which alone changes the measured size."),
    "unlike_kernels": _("The two scans were reconstructed with different kernels."),
    "doubtful": _("The prior outline is marked doubtful."),
}


@dataclass(frozen=True)
class Figures:
    """What a comparison needs of a nodule. A prior's are kept, so that they outlast its scan."""

    name: str
    tracking_uid: str
    mean_diameter_mm: float
    volume_mm3: float
    solid_mm: float
    """The long axis of the part above -300 HU; 0 if there is none."""
    type: str
    slice_mm: float
    pixel_mm: float
    kernel: str
    whole: bool
    doubtful: bool
    centre_mm: tuple[float, ...] = (0, 0, 0)

    @classmethod
    def of(cls, entry: Finding, tracking_uid: str, kernel: str) -> "Figures":
        nodule, solid = entry.nodule, entry.solid_extent
        return cls(
            name=entry.name,
            tracking_uid=tracking_uid,
            mean_diameter_mm=round(nodule.mean_diameter_mm, 4),
            volume_mm3=round(nodule.volume_mm3, 4),
            solid_mm=round(max(axis.length_mm for axis in solid), 4)
            if solid and entry.notes.type != "ground-glass"
            else 0.0,
            type=entry.type,
            slice_mm=round(entry.slice_mm, 4),
            pixel_mm=round(entry.pixel_mm, 4),
            kernel=kernel,
            whole="cut_off" not in nodule.doubts,
            doubtful=nodule.doubtful,
            centre_mm=tuple(round(mm, 2) for mm in nodule.centre_mm),
        )


@dataclass(frozen=True)
class Change:
    before: Figures
    after: Figures
    days: float

    @property
    def diameter_mm(self) -> float:
        return self.after.mean_diameter_mm - self.before.mean_diameter_mm

    @property
    def volume_ratio(self) -> float:
        return self.after.volume_mm3 / self.before.volume_mm3

    @property
    def solid_mm(self) -> float | None:
        """If it is part-solid in either scan."""
        applies = "part-solid" in (self.before.type, self.after.type)
        return self.after.solid_mm - self.before.solid_mm if applies else None

    @property
    def verdict(self) -> str:
        """In a small nodule 25% is a fraction of a pixel, so the diameter that the volume implies must move by one."""
        if not (self.before.whole and self.after.whole):
            return "cut_off"
        before_mm, after_mm = (math.cbrt(6 / math.pi * f.volume_mm3) for f in (self.before, self.after))
        under_a_pixel = abs(after_mm - before_mm) < max(self.before.pixel_mm, self.after.pixel_mm)
        within_error = under_a_pixel or 1 / MIN_VOLUME_RATIO < self.volume_ratio < MIN_VOLUME_RATIO
        if self.volume_ratio > 1 and not within_error:
            return "grown"
        if round(max(self.diameter_mm, self.solid_mm or 0), 1) > GROWTH_MM:
            return "discordant"
        return "within_error" if within_error else "shrunk"

    @property
    def doubling_days(self) -> float | None:
        return self.days / math.log2(self.volume_ratio) if self.verdict == "grown" else None

    @property
    def cautions(self) -> tuple[str, ...]:
        thinner, thicker = sorted((self.before.slice_mm, self.after.slice_mm))
        kernels = {self.before.kernel, self.after.kernel} - {""}
        applies = {
            "thick": thicker > THICK_SLICE_MM,
            "unlike_slices": thicker > UNLIKE_SLICE_RATIO * thinner,
            "unlike_kernels": len(kernels) > 1,
            "doubtful": self.before.doubtful,
        }
        return tuple(caution for caution, found in applies.items() if found)

    def text(self, tr: Translate = english) -> str:
        before, after = self.before, self.after
        sentences = [
            tr(TEXTS["change"]).format(
                **_lengths(before.mean_diameter_mm, after.mean_diameter_mm),
                before_mm3=round(before.volume_mm3),
                after_mm3=round(after.volume_mm3),
                share=f"{self.volume_ratio - 1:+z.0%}",
            )
        ]
        if self.solid_mm is not None:
            sentences.append(tr(TEXTS["solid"]).format(**_lengths(before.solid_mm, after.solid_mm)))
        sentences.append(tr(TEXTS[self.verdict]).format(days=round(self.doubling_days or 0)))
        return " ".join([*sentences, *(tr(TEXTS[caution]) for caution in self.cautions)])


def _lengths(before_mm: float, after_mm: float) -> dict[str, str]:
    return {"before_mm": f"{before_mm:.1f}", "after_mm": f"{after_mm:.1f}", "mm": f"{after_mm - before_mm:+z.1f}"}
