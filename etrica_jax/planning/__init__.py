"""Events: finding them in text, and planning new ones."""
