"""Nodule results as files: tables, pictures, reports and DICOM."""
