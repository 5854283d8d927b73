"""The MR side of contouring: reading an MR, registering it, and finding organs on a T1."""
