"""The models that write stories, one a file."""
