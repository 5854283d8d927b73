"""Following nodules from one exam to the next. `deciding_matches.py` decides which prior nodule each one is."""
