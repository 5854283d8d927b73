"""The logic and panel of the LungNoduleSeg module."""
