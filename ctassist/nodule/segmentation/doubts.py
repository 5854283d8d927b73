"""Why a result needs a closer look than usual."""

from ctassist.wording import mark as _

DOUBTS = {
    "forced": _("The network saw no nodule here; it was segmented on request."),
    "may_be_normal": _("This may be a vessel or another normal structure."),
    "unsure_outline": _("The network is unsure of the outline."),
    "cut_off": _("The lesion reaches the edge of the scan or of the widest view, and may be larger."),
    "mass": _("Larger than 30 mm: the network learnt from few such lesions."),
    "upscaled": _("This volume is AI-upscaled and not for measurement. Use the original CT."),
    "tiny": _("Smaller than 3 mm: too small to measure reliably."),
    "thick_slices": _("The slices are more than 3 mm thick or apart, so size and volume are imprecise."),
}
