"""Writing an upscaled scan, as a file or a DICOM series."""
