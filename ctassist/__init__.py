"""CTAssist's engine: finding and outlining lung nodules, the optic pathway, and upscaling. It needs no Slicer."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

__version__ = "0.6.0"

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
else:
    __getattr__, __all__ = lazy_exports(__file__)
