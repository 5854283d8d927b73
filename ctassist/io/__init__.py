"""Reading and writing files. It knows no job. Its names are imported on first use, since pydicom is slow to load."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "ContourFile": "dicom.contours",
    "open_files": "dicom.read",
    "reopen": "dicom.read",
    "require_ct_header": "dicom.read",
    "write_structure_set": "dicom.rtstruct",
    "write_seg": "dicom.seg",
    "SourceSeries": "dicom.source",
    "on_slices": "dicom.source",
    "StudyInfo": "dicom.study_info",
    "image_number": "dicom.study_info",
    "read_image": "images.files",
    "read_image_header": "images.files",
    "label_values": "label_maps",
    "read_segments": "label_maps",
    "LabelledMask": "labelled_mask",
    "ScanLike": "read",
    "open_dicom": "read",
    "read_scan": "read",
    "require_loaded_as_stated": "read",
    "upscaling_of_file": "read",
    "write_seg_nrrd": "seg_nrrd",
    "sitk_path": "sitk_paths",
    "write_csv": "table",
    "ScanSource": "tree",
    "find_scans": "tree",
    "stem": "tree",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.io.dicom.contours import ContourFile as ContourFile
    from ctassist.io.dicom.read import open_files as open_files
    from ctassist.io.dicom.read import reopen as reopen
    from ctassist.io.dicom.read import require_ct_header as require_ct_header
    from ctassist.io.dicom.rtstruct import write_structure_set as write_structure_set
    from ctassist.io.dicom.seg import write_seg as write_seg
    from ctassist.io.dicom.source import SourceSeries as SourceSeries
    from ctassist.io.dicom.source import on_slices as on_slices
    from ctassist.io.dicom.study_info import StudyInfo as StudyInfo
    from ctassist.io.dicom.study_info import image_number as image_number
    from ctassist.io.images.files import read_image as read_image
    from ctassist.io.images.files import read_image_header as read_image_header
    from ctassist.io.label_maps import label_values as label_values
    from ctassist.io.label_maps import read_segments as read_segments
    from ctassist.io.labelled_mask import LabelledMask as LabelledMask
    from ctassist.io.read import ScanLike as ScanLike
    from ctassist.io.read import open_dicom as open_dicom
    from ctassist.io.read import read_scan as read_scan
    from ctassist.io.read import require_loaded_as_stated as require_loaded_as_stated
    from ctassist.io.read import upscaling_of_file as upscaling_of_file
    from ctassist.io.seg_nrrd import write_seg_nrrd as write_seg_nrrd
    from ctassist.io.sitk_paths import sitk_path as sitk_path
    from ctassist.io.table import write_csv as write_csv
    from ctassist.io.tree import ScanSource as ScanSource
    from ctassist.io.tree import find_scans as find_scans
    from ctassist.io.tree import stem as stem
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
