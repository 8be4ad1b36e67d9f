import json

import numpy as np
import pytest

from benchmarks.human_ratings import correlation, next_chapter, union
from common.base.errors import UserError


def test_the_correlation_is_spearmans():
    # Ranks 1 2 3 4 5 against 2 1 4 3 5: 1 - 6 * 4 / 120.
    values, ratings = np.array([0.1, 0.2, 3, 40, 500]), np.array([2.0, 1, 4, 3, 5])
    assert correlation(values, ratings, list("abcde")).startswith("0.80 [")
    assert correlation(values, ratings, list("aaaaa")) == "0.80 [0.80, 0.80]"


def test_each_story_gets_its_context_reference_and_mean_rating(write, tmp_path):
    told = {"story": "he fell .", "scores": {"fluency": 4, "coherence": 1}}
    item = {"condition": "he ran .", "reference": "he won .", "generations": [told]}
    write("test.source", "it rained .\nhe ran .\n"), write("test.target", "all wet .\nhe won .\n")
    votes = write("votes.txt", "1 ||| he ran . he fell . ||| 1 0 0 0\n")
    rated = [*next_chapter(write("a.json", json.dumps([item]))), *union(votes, tmp_path)]
    assert [(o.context, o.prediction, o.reference, mean) for o, mean in rated] == [
        ("he ran .", "he fell .", "he won .", mean) for mean in (2.5, 0.25)
    ]
    with pytest.raises(UserError, match="another first sentence"):
        union(write("votes.txt", "0 ||| he ran . he fell . ||| 1\n"), tmp_path)
