"""Every doubt that a contour can have, with its wording and its rank."""

from collections.abc import Iterable

from ctassist.wording import mark as _

OPTIC_DOUBTS = {
    "no_chiasm": _("THERE IS NO CHIASM CONTOUR: the pathway behind the nerves is unprotected."),
    "incomplete": _("It is incomplete: one of its parts has no contour."),
    "sellar_mass": _("The CT seems to show a mass in or above the sella, which can lift and stretch the chiasm."),
    "mr_mass": _("The MR shows a mass in or above the sella. The chiasm runs along its surface."),
    "chiasm_not_seen": _("The CT does not show where the chiasm is."),
    "in_mass": _("It was placed inside what looks like a mass. Check that it is not the tumour."),
    "off_ct_chiasm": _("It was placed over 6 mm from where the CT shows it. Check the place."),
    "chiasm_on_mass": _("It is drawn along the mass's surface, where the CT does not show it. Check it on an MR."),
    "no_eye": _("No eye was seen in this orbit. It may have been removed, or lie beyond the scan."),
    "no_orbits": _("The orbits were not found. The scan may stop short of them."),
    "orbits_unclear": _(
        "The scan reaches the chiasm, but the orbits were not recognised: they may be streaked or cut."
    ),
    "no_skull_base": _("The skull base was not found. The scan may stop short of the ears."),
    "outside_scan": _("It lies beyond the end of the scan. Contour it on a scan that covers it."),
    "missing_slice": _("A slice of the scan is missing near it."),
    "no_bone_detail": _("The scan is clipped to a soft-tissue window, which hides the inner ear. Use the original CT."),
    "no_labyrinth": _("No inner ear was seen in the bone here, as after surgery or beside an implant."),
    "changed_elsewhere": _("Another program changed it, or its PRV, after CTAssist had written the structure set."),
    "not_found": _("The structure was not found. Draw it by hand."),
    "gap": _("A gap of more than 5 mm is still open. Close it by hand: the tissue in it is unprotected."),
    "edited_gap": _("As edited, it has a gap. The tissue in the gap is unprotected."),
    "scan_ends": _("The scan ends at this structure, so part of it may be missing."),
    "mr_refused": _("The MR was refused, and was not used."),
    "mr_ends": _("The MR ends at this structure, or does not cover it, so part of it may be missing."),
    "mr_unsure": _("The MR does not show it clearly enough to contour it there."),
    "ct_instead": _("The MR does not show all of it clearly, so it was drawn from the CT."),
    "brainstem_mass": _("The CT shows a mass or a strong streak in or against it. The contour may not follow it."),
    "thickened": _("The nerve is thickened, as by a tumour of its sheath. The contour may be too narrow."),
    "unusual_density": _("Its inside is not as dense as vitreous. It may be an implant, or no eye at all."),
    "disagreement": _("The two networks draw it differently, so it may be misplaced."),
    "modelled": _("Part of it was not seen in the CT, and rests on the shape model. Check that part."),
    "modelled_somewhere": _("Part of it rests on the shape model. Its structure set does not say which part."),
    "unproven_review": _("Its structure set calls it reviewed, but cannot show that it is unchanged since."),
    "checks_lost": _("Its structure set holds none of its checks, so it may have had doubts."),
    "unusual_volume": _("Its volume is outside the range of 95% of the expert contours."),
    "asymmetric": _("The two nerves differ in volume more than 95% of expert pairs do."),
    "joined": _("A gap of up to 5 mm was joined with a straight piece of nerve calibre."),
    "hu_offset": _("The scan's HU are too high or too low, and were corrected for contouring. Check its calibration."),
    "small_head": _("The head has a child's size. An adult's shapes were scaled down, and no real child was tested."),
    "unsure": _("The outline is uncertain."),
    "coarse_scan": _("The voxels are coarser than those tested: 3 mm slices and 1.3 mm pixels."),
    "mr_thick": _("The MR's slices are over 2 mm thick, so the outline is rough."),
    "chiasm": _("The chiasm is barely visible on CT. Check it on a registered MR."),
    "clicked": _("Only its place was given, and its shape is the usual one. Check its outline, best on an MR."),
    "from_mr": _("It is only as well placed as the MR is registered. Check the alignment."),
}
"""The most serious come first. Each is worded to stay true after an edit. Only 0.2.0 gave `joined` and `gap`."""

NOTICES = ("chiasm", "clicked", "from_mr")
"""These follow from where a contour came from, and say nothing about this patient."""
BEYOND_THE_SCAN = ("no_orbits", "no_skull_base", "outside_scan")
GRAVE = tuple(OPTIC_DOUBTS)[: tuple(OPTIC_DOUBTS).index("not_found")]
"""These open an ROI's description, of which a planning system may show only the start."""
LASTING = (
    "no_chiasm",
    "incomplete",
    "sellar_mass",
    "mr_mass",
    "brainstem_mass",
    "no_eye",
    "scan_ends",
    "mr_ends",
    "thickened",
    "modelled_somewhere",
)
"""These stay in a reviewed ROI's description. A review answers the other doubts, but cannot change these facts."""


def by_seriousness(doubts: Iterable[str]) -> tuple[str, ...]:
    """Returns each doubt once, the most serious first. One that this release does not know leads."""
    ranks = {doubt: rank for rank, doubt in enumerate(OPTIC_DOUBTS)}
    return tuple(sorted(dict.fromkeys(doubts), key=lambda doubt: ranks.get(doubt, -1)))
