"""A batch's output folder: its record, its cases' folders and its summary."""
