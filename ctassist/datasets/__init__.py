"""The data that networks are trained and scored on."""
