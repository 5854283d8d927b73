"""The test host: Slicer's real MRML from slicer-core, and stand-ins for what that wheel lacks.

A stand-in has only members that the real class has, with the same kind (property, slot or signal).
Each names the source file that it was read from, in Slicer 5.12.
"""
