"""Training the networks that search a chest for nodules."""
