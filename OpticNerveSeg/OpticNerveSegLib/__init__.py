"""The logic and panel of the OpticNerveSeg module."""
