"""The wording of refusals: the optic job."""

from ctassist.wording import mark as _

MESSAGES = {
    "no_orbits": _(
        "Both orbits must be in the scan, and were not found. It is not of the head, stops short of them, "
        "or has strong streaks there."
    ),
    "no_skull_base": _(
        "The skull base was not found, so the brainstem and cochleae cannot be contoured. "
        "The scan is not of the head, or stops short of the ears."
    ),
    "upscaled": _("This scan is AI-upscaled. Contour the original CT."),
    "unknown_organ": _("'{name}' is not among the organs that can be contoured: {choices}."),
    "bad_margin": _(
        "A PRV margin is one number, or three for left-right, front-back and up-down. "
        "Each is at least 0 and at most {limit} mm, and not all may be 0."
    ),
    "prv_without_organ": _("There is a PRV margin for '{name}', which is not among the chosen organs."),
    "needs_mr": _("A CT does not show the hippocampi. They can be contoured only with the patient's T1 MR."),
    "chiasm_without_pathway": _("The chiasm can be placed only if it or a nerve is among the chosen organs."),
    "bad_chiasm_point": _("The chiasm's place must be three numbers: R, A and S in mm."),
    "chiasm_point": _(
        "That point is too far from the optic nerves to be the chiasm, or lies in bone or air. "
        "A typed point is RAS, not LPS."
    ),
    "combined_without_parts": _("The combined pathway needs both nerves and the chiasm among the organs."),
    "nothing_from_mr": _("An MR would change none of these structures. A chiasm that was placed by a click stays."),
    "mr_other_patient": _("The MR has another patient ID than the CT."),
    "prv_without_pathway": _("That margin is for the nerves and the chiasm, which are not among the chosen organs."),
    "bad_name": _(
        "A segment is named '{name}'. For export it needs 1 to 64 characters without a backslash, "
        "and must not name another structure or the other side."
    ),
    "bad_preferences": _("{path} is not a file of names, colours and margins. The fault is at '{key}'."),
    "no_reviewer": _("A review needs the reviewer's name, of at most 64 characters."),
    "not_optic_results": _("{path} holds no optic contours."),
    "rtstruct_of_other_slices": _("{path} was drawn on other slices than this CT has. Get the whole series."),
    "optic_ct_not_found": _("The CT of {path} was not found. Load it, and open the folder again."),
    "corrected_results": _("{path} holds edited or reviewed contours, and is kept. Choose another folder."),
}
