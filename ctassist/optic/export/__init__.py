"""Writing and opening results folders, and opening an RTSTRUCT again."""
