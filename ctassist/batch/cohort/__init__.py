"""What a batch is given: from a folder tree or a table, as people save it, to cases."""
