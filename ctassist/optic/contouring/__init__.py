"""The pathway, the eyes and the lenses on CT, and what the skull base's and the MR's stages share with them."""
