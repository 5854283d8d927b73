"""The wording of refusals: the optic job."""

from ctassist.wording import mark as _

MESSAGES = {
    "no_orbits": _(
        "Both orbits must be in the scan, and were not found. It is not of the head, or stops short of them."
    ),
    "upscaled": _("This volume is AI-upscaled. Contour the original CT."),
    "unknown_organ": _("'{name}' is not among the organs that can be contoured: {choices}."),
    "bad_margin": _("A PRV margin must be above 0 and at most {limit} mm."),
    "bad_name": _(
        "A segment is named '{name}'. For export it needs 1 to 16 letters, digits or _^~-, "
        "and not the name of another structure."
    ),
}
