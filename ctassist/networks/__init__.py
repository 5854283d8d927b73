"""The four papers' networks."""
