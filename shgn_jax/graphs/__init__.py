"""ConceptNet, and a story's graph."""
