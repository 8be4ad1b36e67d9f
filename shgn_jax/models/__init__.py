"""The architectures that write endings."""
