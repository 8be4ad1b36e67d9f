"""The models that write endings, one a file."""
