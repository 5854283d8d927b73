"""Organs, PRVs and the user's own segments, coded and described for export."""

from dataclasses import replace

from ctassist.optic.doubts import by_seriousness
from ctassist.optic.review.checked import CheckedContour, State
from ctassist.optic.review.descriptions import cautions, organ_description, prv_description
from ctassist.optic.review.drawing import Drawn
from ctassist.optic.review.margin import achieved_mm, expand
from ctassist.optic.review.names import partial_name
from ctassist.optic.review.prv import Prv
from ctassist.optic.review.record import Origin
from ctassist.optic.structures import Structure, structure_named
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, RoiType, Segment
from ctassist.scan.slices import SliceLayout


def export_name(name: str, organ: CheckedContour) -> str:
    """The name of an organ or of its PRV. That of an incomplete pathway says so, since descriptions go unread."""
    return partial_name(name) if "incomplete" in organ.doubts else name.strip()


def organ_segment(contour: CheckedContour) -> Segment:
    is_guided = contour.edited or contour.drawn_from is Origin.CLICK
    return Segment(
        name=export_name(contour.name, contour),
        colour=contour.colour,
        terminology=contour.structure.terminology,
        mask=contour.mask,
        algorithm=Algorithm.SEMIAUTOMATIC if is_guided else Algorithm.AUTOMATIC,
        weights=contour.weights,
        description=organ_description(contour),
        doubts=by_seriousness(contour.doubts),
        unreviewed=contour.state == State.AUTOMATIC,
    )


def missing_segment(contour: CheckedContour) -> Segment:
    """An ROI without contours, which shows in a planning system's list that an organ is missing.

    It has neither the organ's name nor its code: an objective on an empty organ would seem to be met.
    """
    return Segment(
        name=f"NO_{contour.structure.name}",
        colour=contour.colour,
        terminology=Terminology(),
        mask=Mask.empty(),
        algorithm=Algorithm.AUTOMATIC,
        description=f"{contour.name}: {' '.join(cautions(contour))}",
        roi_type=RoiType.UNSTATED,
    )


def added_segment(named: Drawn) -> Segment:
    """A segment that the user drew. If its name is that of a known organ, it gets that organ's codes."""
    structure = structure_named(named.name)
    return Segment(
        name=named.name.strip(),
        colour=named.colour,
        terminology=structure.terminology if structure else Terminology.parse(named.terminology),
        mask=named.mask,
        algorithm=Algorithm.MANUAL,
        roi_type=RoiType.ORGAN if structure else RoiType.UNSTATED,
    )


def plain_prv_segment(named: Drawn, organ: Structure) -> Segment:
    return Segment(
        name=named.name.strip(),
        colour=named.colour,
        terminology=organ.prv_terminology,
        mask=named.mask,
        algorithm=Algorithm.AUTOMATIC,
        roi_type=RoiType.AVOIDANCE,
    )


def prv_segment(prv: Prv) -> Segment:
    return replace(
        plain_prv_segment(Drawn(export_name(prv.name, prv.organ), prv.colour, prv.mask), prv.organ.structure),
        algorithm=Algorithm.SEMIAUTOMATIC if prv.kept_as_drawn else Algorithm.AUTOMATIC,
        weights=prv.organ.weights,
        description=prv_description(prv),
        doubts=by_seriousness(prv.doubts),
    )


def built_prv_segment(prv: Prv, organ: Mask, layout: SliceLayout) -> Segment:
    """A PRV built from its organ on the slices that are exported, with its true outline between the pixels."""
    grown = expand(organ, layout, prv.margin_mm, prv.rounding)
    built = replace(prv, mask=grown.mask, achieved_mm=achieved_mm(organ, grown.mask, layout))
    return replace(prv_segment(built), depth=grown.depth_mm)
