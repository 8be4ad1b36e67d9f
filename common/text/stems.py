"""Porter stems, which ROUGE, event adherence and the planner share."""

import functools
from typing import Any


@functools.lru_cache(1 << 16)
def stem(word: str) -> str:
    return _stemmer().stem(word)


@functools.cache
def _stemmer() -> Any:
    from nltk.stem.porter import PorterStemmer  # Here, as importing NLTK takes seconds.

    return PorterStemmer()
