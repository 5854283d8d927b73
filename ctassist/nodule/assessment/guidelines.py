"""The size bands of Fleischner 2017 and Lung-RADS v2022. They imply no category and no management."""

from bisect import bisect_right
from decimal import ROUND_HALF_UP, Decimal

from ctassist.nodule.assessment.finding import Finding
from ctassist.wording import Translate, english
from ctassist.wording import mark as _

SETTINGS = {"incidental": "Fleischner 2017", "screening": "Lung-RADS v2022"}
THIN_SLICE_MM = 1.55
# Fleischner rounds to whole mm, so its "over 8 mm" starts at 9.
FLEISCHNER = {"solid": (6, 9), "part-solid": (6,), "ground-glass": (6,), "solid part": (6,)}
LUNG_RADS = {"solid": (6, 8, 15), "part-solid": (6,), "ground-glass": (30,), "solid part": (6, 8)}
LUNG_RADS_NEW = {"solid": (4, 6, 8), "part-solid": (6,), "ground-glass": (30,), "solid part": (4,)}
TEXTS = {
    "solid": _("{edition}: solid, {band} (mean diameter {mm} mm)."),
    "part-solid": _("{edition}: part-solid, {band} (mean diameter {mm} mm)."),
    "ground-glass": _("{edition}: ground glass, {band} (mean diameter {mm} mm)."),
    "solid part": _("Solid part {band} ({mm} mm)."),
    "no solid part": _("No solid part could be measured; place its axes by hand."),
    "lowest": _("under {high} mm"),
    "between": _("{low} to under {high} mm"),
    "highest": _("{low} mm or more"),
    "middle": _("6 to 8 mm"),
    "large": _("over 8 mm"),
    "new": _("These are the bands for a new nodule."),
    "baseline": _("These are the baseline bands."),
    "thick": _("Slices over 1.5 mm thick make the size and type uncertain."),
    "off-axial": _("It is longer out of the axial plane ({mm} mm), and may lie in a higher band there."),
    "upscaled": _("No size band: the volume is AI-upscaled."),
    "cut_off": _("No size band: the nodule may reach beyond what was outlined."),
    "benign": _("No size band: it is marked as calcified, fat-containing or juxtapleural."),
    "unconfirmed": _("No size band until the nodule's type is confirmed."),
}


def size_band(entry: Finding, setting: str | None, is_new: bool = False, tr: Translate = english) -> str:
    """The band with its caveats, or why it is withheld. Empty without a setting."""
    if setting is None:
        return ""
    nodule, kind = entry.nodule, entry.notes.type
    withheld = {
        "upscaled": "upscaled" in nodule.doubts,
        "benign": entry.notes.benign,
        "cut_off": "cut_off" in nodule.doubts,
    }
    reason = next((reason for reason, applies in withheld.items() if applies), None)
    if reason or kind is None:
        return tr(TEXTS[reason or "unconfirmed"])
    screening = setting == "screening"
    limits = (LUNG_RADS_NEW if is_new else LUNG_RADS) if screening else FLEISCHNER

    def band(mm: float, part: str) -> str:
        return _band(_rounded(mm, screening), limits[part], tr)

    def sentence(mm: float, part: str) -> str:
        return tr(TEXTS[part]).format(edition=SETTINGS[setting], band=band(mm, part), mm=_rounded(mm, screening))

    sentences = [sentence(nodule.mean_diameter_mm, kind)]
    if axes := entry.solid_axes:
        lengths_mm = [axis.length_mm for axis in axes]
        sentences.append(sentence(sum(lengths_mm) / 2 if screening else max(lengths_mm), "solid part"))
    elif kind == "part-solid":
        sentences.append(tr(TEXTS["no solid part"]))
    if screening:
        sentences.append(tr(TEXTS["new" if is_new else "baseline"]))
    longer_mm = nodule.off_axial_long_axis_mm
    if longer_mm and band((longer_mm + nodule.long_axis_mm) / 2, kind) != band(nodule.mean_diameter_mm, kind):
        sentences.append(tr(TEXTS["off-axial"]).format(mm=f"{longer_mm:.1f}"))
    if entry.slice_mm > THIN_SLICE_MM:
        sentences.append(tr(TEXTS["thick"]))
    return " ".join(sentences)


def _rounded(mm: float, screening: bool) -> Decimal:
    return Decimal(mm).quantize(Decimal("0.1" if screening else "1"), ROUND_HALF_UP)


def _band(mm: Decimal, limits: tuple[int, ...], tr: Translate) -> str:
    index = bisect_right(limits, mm)
    if index == 0:
        return tr(TEXTS["lowest"]).format(high=limits[0])
    if limits == FLEISCHNER["solid"]:
        return tr(TEXTS["middle" if index == 1 else "large"])
    if index == len(limits):
        return tr(TEXTS["highest"]).format(low=limits[-1])
    return tr(TEXTS["between"]).format(low=limits[index - 1], high=limits[index])
