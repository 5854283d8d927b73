"""Reading NRRD, NIfTI and MetaImage files. `files` is the way in; each format has a module for its header."""
