"""The wording of refusals: an MR that is given with a CT."""

from ctassist.wording import mark as _

MESSAGES = {
    "mr_is_ct": _("That is a CT. Choose an MR."),
    "mr_not_found": _("No MR series was found there."),
    "mr_several_series": _("Choose one of the MR series ({series}), by giving one of its files as the MR."),
    "mr_not_aligned": _(
        "The MR could not be aligned with the CT. Check that it shows this patient's head, and enough of it."
    ),
    "mr_mirrored": _(
        "The MR fits the CT better with left and right exchanged, so one of the two is mirrored. Export them again."
    ),
    "mr_misplaced": _(
        "As it was placed, the MR lies {distance_mm} mm from where it fits the CT. Let CTAssist register it."
    ),
    "mr_too_thick": _(
        "The MR's slices are {thickness_mm} mm thick, and contouring on it needs {limit_mm} mm or less. "
        "Use a 3D T1, or place the chiasm by hand."
    ),
    "mr_not_t1": _("The MR does not look like a T1, and only a T1 is contoured. Use one, or place the chiasm by hand."),
    "mr_no_brain": _("The brain was not recognised on the MR. Use a T1 that covers it."),
}
