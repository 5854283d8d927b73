"""CTAssist's engine: lung nodule masks and measurements from one click. It needs no Slicer."""

from ctassist.errors import InputError, NoNoduleError
from ctassist.nodule.segment import Nodule, segment_nodule
from ctassist.scan.read import read_scan
from ctassist.scan.scan import Scan

__version__ = "0.1.0"
__all__ = ["InputError", "NoNoduleError", "Nodule", "Scan", "read_scan", "segment_nodule"]
