"""One page that compares systems."""
