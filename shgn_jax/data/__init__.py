"""From stories to the features that the models read."""
