"""Each layout gives rows of fields. `common.text.readers` chooses among them."""
