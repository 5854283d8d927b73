"""The papers' networks, and the small ones that help them. Weights store the fields of each `Config` by name."""
