"""Networks, losses and decoding. Pure functions, no I/O."""
