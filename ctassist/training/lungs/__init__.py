"""Training the network that divides the lungs into lobes."""
