"""Receiving series and sending results by DICOM, as a thin layer over batches. Slicer never imports it."""
