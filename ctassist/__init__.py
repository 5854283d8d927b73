"""CTAssist's engine: lung nodules from one click, the optic pathway, and upscaling. It needs no Slicer."""

from ctassist.batch.run import run_batch
from ctassist.errors import InputError, NoNoduleError
from ctassist.io.read import read_scan
from ctassist.nodule.segmentation.segment import Nodule, segment_nodule
from ctassist.optic.contour import OpticContours, contour_optic
from ctassist.scan.scan import Scan
from ctassist.superres.upscale import upscale, upscale_to_disk

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "NoNoduleError",
    "Nodule",
    "OpticContours",
    "Scan",
    "contour_optic",
    "read_scan",
    "run_batch",
    "segment_nodule",
    "upscale",
    "upscale_to_disk",
]
