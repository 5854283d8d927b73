"""The contours of a structure set without its note: one of release 0.5.0 or earlier, or from a planning system.

Its ROIs' codes and descriptions tell the organs, margins and doubts. Nothing shows that a reviewed contour is still
the one that was reviewed, so no review holds.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from ctassist.io.dicom.rtstruct_read import Roi, StructureSet
from ctassist.optic.doubts import OPTIC_DOUBTS
from ctassist.optic.export.from_note import Reading
from ctassist.optic.review.descriptions import CHIASM_ORIGINS, OTHER_ORIGINS, TEXTS
from ctassist.optic.review.drawing import Drawing, Drawn, is_same_mask
from ctassist.optic.review.margin import Margin, Rounding, checked_margin
from ctassist.optic.review.names import whole_name
from ctassist.optic.review.record import CombinedRecord, OpticRecord, Origin, PrvRecord, StructureRecord
from ctassist.optic.structures import BY_NAME, COMBINED, EXPORTABLE, GREY, PATHWAY, Structure, structure_named
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import UNREVIEWED, Algorithm, RoiType
from ctassist.wording import mark as _

SENTENCES = {text: doubt for doubt, text in OPTIC_DOUBTS.items()} | {
    "The network is unsure of the outline.": "unsure",
    "rests on the shape model, not on the image.": "modelled_somewhere",
}
DERIVED = ("no_chiasm", "incomplete", "mr_refused")
"""The checks work these out anew."""
STATED_REVIEW = _("{names}: the file says '{review}' It cannot show that they are unchanged, so review them again.")


def from_descriptions(
    structure_set: StructureSet,
    rois: list[Roi],
    mask_of: Callable[[Roi], Mask],
    margin_of: Callable[[str, Mask, Drawn], float],
) -> Reading:
    """`margin_of` measures the PRV of an organ, for one that does not state its margin."""
    rois = _latest_run(rois, structure_set.is_written_by_us)
    reading = Reading(OpticRecord({}, {}), Drawing({}), list(rois))
    records: dict[str, StructureRecord] = {}
    segments: dict[str, Drawn] = {}
    reviews: dict[str, list[str]] = {}
    organs = {structure: roi for roi in rois if (structure := _structure_of(roi))}
    for structure, roi in organs.items():
        if structure is COMBINED:
            continue
        named = _named_mask(roi, mask_of(roi), structure)
        if not roi.polygons_mm:
            name, is_stated, _rest = roi.description.partition(f": {TEXTS['missing']}")
            named = replace(named, name=name if is_stated else structure.name)
        segments[structure.name], records[structure.name] = named, _record_of(roi, named.mask)
        if UNREVIEWED in roi.description and _stated(roi, UNREVIEWED) != named.mask.shape_key:
            reading.changed[roi.name] = structure.name
        if review := _review_in(roi):
            reviews.setdefault(review, []).append(roi.name)
    reading.remarks = [STATED_REVIEW.format(names=", ".join(names), review=text) for text, names in reviews.items()]

    combined, masks = None, {name: named.mask for name, named in segments.items()}
    if COMBINED in organs:
        union, parts = (
            _named_mask(organs[COMBINED], mask_of(organs[COMBINED]), COMBINED),
            [part.name for part in PATHWAY],
        )
        if masks.keys() >= set(parts) and is_same_mask(Mask.union(masks[name] for name in parts), union.mask):
            combined, masks[COMBINED.name] = CombinedRecord(whole_name(union.name), union.colour), union.mask
        else:  # Its parts were unticked, or it was changed.
            reading.remarks.append(f"{union.name}: {organs.pop(COMBINED).description.partition(' CTAssist.')[0]}")

    prvs, prv_records = {}, {}
    for roi in rois:
        if roi in organs.values() or not roi.polygons_mm:
            continue
        organ, named = _organ_of_prv(roi, organs), _named_mask(roi, mask_of(roi), None)
        if organ and masks[organ.name].count and named.mask.count and organ.name not in prvs:
            margin_mm = _margin_in(roi) or margin_of(organ.name, masks[organ.name], named)
            is_partial = organ is COMBINED and "~" in named.name
            prvs[organ.name] = replace(named, name=whole_name(named.name)) if is_partial else named
            prv_records[organ.name] = PrvRecord(margin_mm)
        else:
            segments[f"Roi_{roi.number}"] = replace(named, terminology=roi.terminology.entry if roi.terminology else "")

    is_nearest = any(TEXTS["nearest"] in roi.description for roi in rois)
    reading.record = OpticRecord(
        usual={},
        structures={name: records[name] for name in BY_NAME if name in records},
        prvs=prv_records,
        rounding=Rounding.NEAREST if is_nearest else Rounding.OUTWARD,
        combined=combined,
        mr_refusal=_mr_refusal(structure_set, rois),
        not_shown=tuple(
            name for name in BY_NAME if name in structure_set.description.partition("The scan does not show")[2]
        ),
    )
    reading.drawing, reading.unbuilt = Drawing(segments, prvs), set(prvs)
    return reading


def _latest_run(rois: list[Roi], is_written_by_us: bool) -> list[Roi]:
    """A set that was extended twice holds each organ twice. Returns the later ROIs, with the user's own after them."""
    first, seen = 0, set()
    for index, roi in reversed(list(enumerate(rois))):
        structure = _structure_of(roi)
        if structure in seen:
            break
        if structure:
            first = index
            seen.add(structure)
    return [roi for roi in rois[first:] if roi.is_ours or is_written_by_us]


def _structure_of(roi: Roi) -> Structure | None:
    """Returns the organ that CTAssist wrote an ROI for, or in place of."""
    if not roi.is_ours or roi.kind == RoiType.AVOIDANCE:
        return None
    if not roi.polygons_mm and roi.name.startswith("NO_"):
        return structure_named(roi.description.partition(":")[0]) or structure_named(_plain(roi.name[3:]))
    for structure in EXPORTABLE.values() if roi.terminology else ():
        assert roi.terminology
        if _codes(roi.terminology) == _codes(structure.terminology):
            return structure
    return structure_named(_plain(roi.name))


def _codes(terms: Terminology) -> tuple[str, str | None]:
    return terms.type.value, terms.modifier.value if terms.modifier is not None else None


def _plain(name: str) -> str:
    """Takes off the suffix that a name gets if the set has it already."""
    return re.sub(r"\^\d+$", "", name)


def _named_mask(roi: Roi, mask: Mask, structure: Structure | None) -> Drawn:
    return Drawn(roi.name, roi.colour or (structure.colour if structure else GREY), mask)


def _record_of(roi: Roi, mask: Mask) -> StructureRecord:
    text = roi.description
    doubts = [doubt for sentence, doubt in SENTENCES.items() if sentence in text]
    for listed in re.findall(r"Also: ([a-z_, ]+)\.", text):
        doubts += ["modelled_somewhere" if key == "modelled" else key for key in listed.split(", ")]
    if not roi.polygons_mm and TEXTS["missing"] in text:
        doubts.append("not_found")
    elif _review_in(roi):
        doubts.append("unproven_review")
    elif not text:
        doubts.append("checks_lost")
    origins = [origin for texts in (CHIASM_ORIGINS, OTHER_ORIGINS) for origin in texts if texts[origin] in text]
    origin = next(iter(origins), Origin.CT)
    is_guided = roi.algorithm != Algorithm.AUTOMATIC and origin is not Origin.CLICK
    shape_key = _stated(roi, UNREVIEWED) or ("" if is_guided or TEXTS["edited"] in text else mask.shape_key)
    return StructureRecord(
        shape_key=Mask.empty().shape_key if origin is Origin.HAND else shape_key,
        gaps_mm=(),
        confidence=None,
        doubts=tuple(doubt for doubt in doubts if doubt not in DERIVED),
        weights=_stated(roi, "CTAssist.Weights"),
        origin=Origin.CT if origin is Origin.HAND else origin,
    )


def _stated(roi: Roi, key: str) -> str:
    return roi.description.partition(f"{key}:")[2].partition(" CTAssist.")[0].strip()


def _review_in(roi: Roi) -> str:
    return next(iter(re.findall(r"Reviewed by .+? on \d{4}-\d\d-\d\d\.", roi.description)), "")


def _organ_of_prv(roi: Roi, organs: dict[Structure, Roi]) -> Structure | None:
    """A PRV's description names its organ, as the site calls it. Without one, its own name must tell."""
    if not roi.is_ours or (roi.kind != RoiType.AVOIDANCE and "_PRV" not in roi.name):
        return None
    for structure, organ in sorted(organs.items(), key=lambda entry: -len(entry[1].name)):
        for name in (whole_name(_plain(organ.name)), structure.name):
            if re.search(rf"(^|\. ){re.escape(name)} plus \d|PRV of {re.escape(name)} as drawn", roi.description):
                return structure
    by_name = structure_named(re.sub(r"_PRV\d*", "", whole_name(_plain(roi.name))))
    return by_name if by_name in organs else None


def _margin_in(roi: Roi) -> Margin | None:
    for text in re.findall(r" plus (\d+\.?\d*(?: x \d+\.?\d* x \d+\.?\d*)?) mm", roi.description):
        by_axis = [float(part) for part in text.split(" x ")]
        return checked_margin(by_axis if len(by_axis) == 3 else by_axis[0])
    return None


def _mr_refusal(structure_set: StructureSet, rois: list[Roi]) -> str:
    """An extended set keeps the clinic's description, and so lacks the reason."""
    reason = structure_set.description.partition("The MR was not used. ")[2].partition(" The scan does not show")[0]
    is_refused = any(OPTIC_DOUBTS["mr_refused"] in roi.description for roi in rois)
    return reason or (OPTIC_DOUBTS["mr_refused"] if is_refused else "")
