"""What the Slicer modules share: nodes to and from the engine, the worker process, first-run set-up."""
