"""The wording of refusals: scans and contours that cannot be read."""

from ctassist.wording import mark as _

MESSAGES = {
    "not_found": _("There is no file or folder at {path}."),
    "unreadable": _("{path} could not be read as an image: it is damaged, incomplete or of another format."),
    "bad_attribute": _("{path} has an invalid {attribute}, so its Hounsfield units are unknown."),
    "no_series": _("{path} holds no CT series."),
    "several_series": _(
        "{path} holds several CT series ({series}). Choose one with --series or a table's series column."
    ),
    "no_such_series": _("{path} does not hold that series. It holds these ({series})."),
    "not_ct": _("This is not a CT: its modality is {modality}."),
    "not_hounsfield": _("The values ({low} to {high}) are not Hounsfield units."),
    "shifted_values": _(
        "The values are not Hounsfield units: air and soft tissue are about 1000 off. The rescale intercept was left "
        "out or applied twice. Convert the CT again."
    ),
    "windowed": _(
        "This CT was clipped to a display window that ends at {low} HU, so the lung is lost. Use the original CT."
    ),
    "other_unit": _(
        "The values are not Hounsfield units: the {attribute} says that they are modified, or of another unit."
    ),
    "no_geometry": _("{path} has no valid {field}, so its spacing, position or orientation in the patient is unknown."),
    "contradictory_geometry": _(
        "The {one} and the {other} of {path} disagree, so its spacing, position or orientation in the patient is "
        "uncertain. Convert it from DICOM again."
    ),
    "unknown_length_unit": _("{path} has an unknown unit of length in its {field}."),
    "implausible_spacing": _("The {field} of {path} gives a voxel spacing that no CT has. Its unit may be wrong."),
    "implausible_volume": _("This volume has a voxel spacing that no CT has. Its unit may be wrong."),
    "other_format": _(
        "{path} is of a format that does not state spacing and orientation in the patient. Use DICOM, NRRD, NIfTI or "
        "MetaImage."
    ),
    "nifti_needs_set_up": _("A NIfTI file cannot be read or checked without nibabel. Set CTAssist up first."),
    "archive": _("{path} is an archive, but not a zip file. Unpack it first."),
    "zip_damaged": _("{path} is a damaged or incomplete zip archive. Copy or download it again."),
    "zip_locked": _("{path} is protected by a password. Unpack it first."),
    "zip_method": _("{path} is packed by a method that CTAssist cannot read, such as Deflate64. Unpack it first."),
    "zip_too_large": _("{path} unpacks to more than the limit of {size} or {files} files. Unpack it first."),
    "zip_too_deep": _("{path} lies too deep: the limit is {limit} archives within each other. Unpack it first."),
    "several_images": _(
        "{path} holds {count} image files. Name the CT as if the archive were a folder: x.zip/ct.nrrd."
    ),
    "no_slices": _("These CT images are scouts or dose pages, not slices."),
    "left_out": _("{count} images of this series are copies, key images or overlap, and are not part of its scan."),
    "loaded_misplaced": _(
        "Slicer ignores the units, shear or orientation in the header of {path}, so this volume is misplaced. Load "
        "the DICOM series, or give the file to a batch or the command line."
    ),
    "loaded_twin": _("Slicer took this volume's voxels from {path}, which differs. Move that file and load again."),
    "loaded_irregular": _(
        "This series is tilted, unevenly spaced or has repeated slices, which Add Data ignores. Load it through the "
        "DICOM module."
    ),
    "not_finite": _("The image holds values that are not numbers (NaN or infinity)."),
    "not_a_volume": _("A CT must be a 3D image with one value per voxel."),
    "too_large": _("The image has {voxels} voxels; the limit is {limit}."),
    "missing_attribute": _("The DICOM attribute {attribute} is missing."),
    "multi_frame": _("This multi-frame file does not say where each of its frames lies."),
    "repeated_slices": _("The series has several images at one position, so it mixes acquisitions."),
    "missing_slice": _("Slices are missing at this place: there is a gap of {gap_mm} mm."),
    "interleaved": _(
        "The series alternates between acquisitions that nothing in it tells apart. Export them separately."
    ),
    "captures": _("This CT is stored as screen captures, which have no dependable geometry or HU."),
    "no_access": _("{path} cannot be opened."),
    "not_labels": _("{path} is not a label map: its values are not a few whole numbers."),
    "off_slice": _("{path} has contours that do not lie on the CT's slices."),
    "not_rtstruct": _("{path} is not a complete RT Structure Set."),
    "added_already": _(
        "{path} already has CTAssist's {names}, and a plan could use the wrong one of two. "
        "Add to the set that it was copied from, or leave those structures out."
    ),
    "other_ct": _("{path} was drawn on another CT series."),
    "warped": _("The CT's transform bends its slices, which a file cannot hold. Write to a new volume instead."),
    "removed": _("That CT is no longer in the scene."),
}
