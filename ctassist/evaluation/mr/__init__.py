"""The report on contouring from MR, and on registration."""
