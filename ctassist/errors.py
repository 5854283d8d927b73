"""Refusals. Each carries a kind and values, so that a user interface can word and translate it."""

MESSAGES = {
    "not_found": "There is no file or folder at {path}.",
    "unreadable": "{path} could not be read as an image: it is damaged, incomplete or of another format.",
    "no_series": "{path} holds no CT series.",
    "several_series": "{path} holds several CT series ({series}). Give one file of the series you want.",
    "not_ct": "This is not a CT: its modality is {modality}.",
    "not_hounsfield": "The values ({low} to {high}) are not Hounsfield units.",
    "other_unit": "The values are in {unit}, not in Hounsfield units.",
    "no_geometry": "{path} does not say how its voxels lie in the patient, so sizes and sides are unknown.",
    "not_finite": "The image holds values that are not numbers (NaN or infinity).",
    "not_a_volume": "A CT must be a 3D image with one value per voxel.",
    "too_large": "The image has {voxels} voxels; the limit is {limit}.",
    "missing_attribute": "The DICOM attribute {attribute} is missing.",
    "multi_frame": "Multi-frame DICOM cannot be read directly. Load it in Slicer, or convert it to NRRD.",
    "repeated_slices": "The series has several images at one position, so it mixes acquisitions.",
    "missing_slice": "Slices are missing at this place: there is a gap of {gap_mm} mm.",
    "too_few_slices": "This needs at least {minimum} slices; the scan has {slices}.",
    "bad_click": "A click must be three finite numbers: R, A, S in mm.",
    "click_outside": "The click lies outside the scan. Coordinates are RAS in mm, as Slicer shows them.",
    "no_nodule": "No nodule here.",
    "nothing_to_segment": "The network can outline nothing here. Draw the lesion by hand.",
    "no_orbits": "Both orbits must be in the scan, and were not found. It is not of the head, or stops short of them.",
    "upscaled": "This volume is AI-upscaled. Contour the original CT.",
    "bad_margin": "A PRV margin must be above 0 and at most {limit} mm.",
    "no_dicom": "This CT did not come from DICOM files, so no DICOM object can refer to it.",
    "not_its_dicom": "This volume no longer matches its DICOM files: it was changed. Load the series again.",
    "not_rtstruct": "{path} is not a complete RT Structure Set.",
    "other_ct": "{path} was drawn on another CT series.",
    "overwrites_input": "{path} is one of the inputs. Choose another name.",
    "nothing_to_export": "Every structure is empty, so there is nothing to export.",
    "bad_name": "A segment is named '{name}'. For export it needs 1 to 16 letters, digits or _^~-, "
    "and not the name of another structure.",
    "unwritable": "{path} could not be written.",
    "empty_region": "The region holds none of the CT.",
    "warped": "The CT's transform bends its slices, which a file cannot hold. Write to a new volume instead.",
    "exists": "{path} already exists. Choose a new name.",
    "bad_format": "{path}: the output must be a .nrrd, .nii or .nii.gz file, or a folder for DICOM.",
    "uneven_slices": "The slices are unevenly spaced ({low} to {high} mm apart), so none can be added between them.",
    "too_wide": "The result would be {pixels} pixels wide; the limit is {limit}.",
    "no_memory": "The result ({size} GB) needs twice its size in memory, and there are {free} GB. "
    "Choose a region or a lower scale, or write straight to disk.",
    "no_space": "The result needs {size} GB, and the disk has {free} GB free.",
    "bad_weights": "{path} is not a usable weights file: {reason}.",
    "no_data": "{path} holds no data for the split '{split}'. docs/training.md describes the data folder.",
    "bad_scale": "The scale must be 2, 4 or 8 within slices, and 2 or 4 between them, not {scale}.",
    "nobody_left_out": "These weights were trained on every patient. Train with --fold to leave some out.",
    "other_run": "{path} belongs to a training run with other settings. Choose another output folder.",
}


class InputError(ValueError):
    """Base of every refusal. `kind` is a key of `MESSAGES`; `values` fill its placeholders."""

    def __init__(self, kind: str, **values: object) -> None:
        super().__init__(kind)
        self.kind = kind
        self.values = values

    def __str__(self) -> str:
        return MESSAGES[self.kind].format(**self.values)


class NoNoduleError(InputError):
    """The network sees no nodule at the click. `segment_nodule(..., force=True)` outlines it anyway."""
