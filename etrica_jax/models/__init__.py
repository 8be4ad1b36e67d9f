"""The architectures that write stories."""
