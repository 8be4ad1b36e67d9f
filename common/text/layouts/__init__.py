"""One reader for each family of layouts. `common.text.readers` chooses among them."""
