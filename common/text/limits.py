"""What the readers refuse. Each limit is far above anything in the papers' corpora."""

FILE_BYTES = 2**31
"""After unpacking."""
LINE_CHARACTERS = 1_000_000
"""Also of one story, in whatever layout. JSON may have all its stories on one line."""
SENTENCES = 10_000
JSON_DEPTH = 32
SCORED_WORDS = 10_000
"""Of a text to score: ROUGE-L takes time and memory that grow with the square."""
