"""Reading and writing files. It knows no job. Its names are imported on first use, since pydicom is slow to load."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

if TYPE_CHECKING:
    from ctassist.io.read import ScanLike, open_dicom, read_scan
else:
    __getattr__, __all__ = lazy_exports(__file__)
