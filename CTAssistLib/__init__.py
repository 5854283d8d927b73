"""What the three Slicer modules share: nodes to and from the engine, the worker, set-up, widgets and batches."""
