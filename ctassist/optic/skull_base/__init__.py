"""The brainstem and the cochleae on CT. They need no orbits: the skull base is found by itself."""
