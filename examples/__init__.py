"""Models of a user's own, to copy and change."""
