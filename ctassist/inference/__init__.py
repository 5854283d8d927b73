"""Loading weights, and running them on a device."""
