"""The report on the brainstem and the cochleae."""
