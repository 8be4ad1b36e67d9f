import numpy as np

from common.data.examples import Split
from common.data.rows import Rows
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from shgn_jax.data.codec import EndingCodec
from shgn_jax.data.sentences import SENTENCES


def test_each_token_knows_its_story_its_sentence_and_its_place_there():
    tokenizer = Tokenizer.of_words(["a b c d"], None, 1)
    codec = EndingCodec(tokenizer, TextForm("lower"), 16)
    stories = [Story(x, "") for x in (("a b", "c", "d"), ("d", ""), ("a", "b", "c", ""))]
    split = Split.of(codec.encode(stories, SENTENCES.reads).examples)
    widths = {"sentence_tokens": 8, "sentence_lengths": 4}
    rows = Rows(split, np.array([[0, 1], [2, -1]]), widths, codec.special, len(tokenizer))

    found = SENTENCES.lay_out(rows)

    assert tokenizer.spell(found.tokens.ids[0, :7]) == "a b </s> c </s> d </s>"
    assert found.tokens.segments.tolist() == [[1, 1, 1, 1, 1, 2, 2, 0], [1, 1, 1, 1, 1, 1, 0, 0]]
    assert found.tokens.positions.tolist() == [[0, 1, 2, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 0]]
    assert found.numbers.tolist() == [[1, 1, 1, 2, 2, 1, 1, 0], [1, 1, 2, 2, 3, 3, 0, 0]]
    assert found.sentence_segments.tolist() == [[1, 1, 1, 2, 2, 3, 3, 0], [1, 1, 2, 2, 3, 3, 0, 0]]
    assert found.stories.tolist() == [[1, 1, 2, 0], [1, 1, 1, 0]]
    assert found.counts.tolist() == [[2, 1], [3, 0]]
