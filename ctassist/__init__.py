"""CTAssist's engine: finding and outlining lung nodules, the optic pathway, and upscaling. It needs no Slicer."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

if TYPE_CHECKING:
    from ctassist.batch.run import run_batch
    from ctassist.errors import InputError, NoNoduleError
    from ctassist.io.read import read_scan
    from ctassist.nodule.review.searching import find_nodules
    from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
    from ctassist.optic.contour import OpticContours, contour_optic
    from ctassist.scan.scan import Scan
    from ctassist.sharing.copy import share_results
    from ctassist.superres.upscale import upscale, upscale_to_disk

__version__ = "0.6.0"
__all__ = [
    "InputError",
    "NoNoduleError",
    "Nodule",
    "OpticContours",
    "Scan",
    "contour_optic",
    "find_nodules",
    "read_scan",
    "run_batch",
    "segment_nodule",
    "share_results",
    "upscale",
    "upscale_to_disk",
]
_MODULES = {
    "InputError": "errors",
    "NoNoduleError": "errors",
    "Nodule": "nodule.segmentation.segment",
    "OpticContours": "optic.contour",
    "Scan": "scan.scan",
    "contour_optic": "optic.contour",
    "find_nodules": "nodule.review.searching",
    "read_scan": "io.read",
    "run_batch": "batch.run",
    "segment_nodule": "nodule.segmentation.segment",
    "share_results": "sharing.copy",
    "upscale": "superres.upscale",
    "upscale_to_disk": "superres.upscale",
}
# Each name is imported on its first use, so that a command loads only what it needs.
__getattr__ = lazy_exports(__name__, _MODULES)
