"""The optic job: both optic nerves and the chiasm, from a whole head CT."""
