"""Training the networks of the skull base."""
