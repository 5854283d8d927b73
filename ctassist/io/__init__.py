"""Reading and writing files. It knows no job. Its names are imported on first use, since pydicom is slow to load."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "ContourFile": "dicom.contours",
    "open_files": "dicom.read",
    "reopen": "dicom.read",
    "StudyInfo": "dicom.study_info",
    "image_number": "dicom.study_info",
    "read_segments": "label_maps",
    "LabelledMask": "labelled_mask",
    "ScanLike": "read",
    "open_dicom": "read",
    "read_scan": "read",
    "upscaling_of_file": "read",
    "sitk_path": "sitk_paths",
    "ScanSource": "tree",
    "find_scans": "tree",
    "stem": "tree",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.io.dicom.contours import ContourFile as ContourFile
    from ctassist.io.dicom.read import open_files as open_files
    from ctassist.io.dicom.read import reopen as reopen
    from ctassist.io.dicom.study_info import StudyInfo as StudyInfo
    from ctassist.io.dicom.study_info import image_number as image_number
    from ctassist.io.label_maps import read_segments as read_segments
    from ctassist.io.labelled_mask import LabelledMask as LabelledMask
    from ctassist.io.read import ScanLike as ScanLike
    from ctassist.io.read import open_dicom as open_dicom
    from ctassist.io.read import read_scan as read_scan
    from ctassist.io.read import upscaling_of_file as upscaling_of_file
    from ctassist.io.sitk_paths import sitk_path as sitk_path
    from ctassist.io.tree import ScanSource as ScanSource
    from ctassist.io.tree import find_scans as find_scans
    from ctassist.io.tree import stem as stem
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
