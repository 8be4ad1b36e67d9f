"""The keyword of a story's ending, by RAKE (Rose et al. 2010)."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")


def rake_scores(sentences: Sequence[str]) -> dict[str, float]:
    """Returns each content word's degree over its frequency, by the word in lower case.

    Stop words, and tokens that are not words, cut the tokenised sentences into phrases. A word's
    degree sums the lengths of the phrases that hold it.
    """
    from spacy.lang.en.stop_words import STOP_WORDS  # Here, as importing spaCy takes seconds.

    def is_content(token: str) -> bool:
        return token not in STOP_WORDS and bool(_WORD.fullmatch(token))

    degrees, counts = Counter[str](), Counter[str]()
    for sentence in sentences:
        for is_phrase, run in itertools.groupby(sentence.lower().split(), is_content):
            phrase = list(run) if is_phrase else []
            for word in phrase:
                degrees[word] += len(phrase)
                counts[word] += 1
    return {word: degrees[word] / counts[word] for word in counts}


def ending_keyword(sentences: Sequence[str], is_known: Callable[[str], bool]) -> str | None:
    """Returns the last sentence's known word with the best score, or None if it has no known word.

    Of equals the last wins, which is usually a phrase's head. Of stop words, the longest does.
    """
    words = [x for x in reversed(sentences[-1].split()) if _WORD.fullmatch(x) and is_known(x)]
    if not words:
        return None
    scores = rake_scores(sentences)
    content = [word for word in words if word.lower() in scores]
    return max(content, key=lambda x: scores[x.lower()]) if content else max(words, key=len)
