"""Every output starts with the prefix as it was typed, whatever the tokens lose of it."""

import numpy as np
import pytest

from common.base.config import load_config
from common.base.errors import UserError
from common.inference.prefix import Prefix
from common.nn.decoding import Decoding
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from common.weights.checkpoint import find_tokenizer
from etrica_jax.data.codec import StoryCodec
from shgn_jax.data.codec import EndingCodec
from shgn_jax.task import TASK
from tests.support import random_params


def codec_of(kind):
    if kind == "masked":
        tokenizer = find_tokenizer("@tiny-bart").with_special_tokens(StoryCodec.added_tokens)
        return StoryCodec(tokenizer, TextForm("masked"), 128)
    words = Tokenizer.of_words(["he saw a dog ."], None, 1)
    return EndingCodec(words if kind == "words" else find_tokenizer(kind), TextForm("lower"), 128)


@pytest.mark.parametrize(
    ("kind", "text", "sequel", "raw", "ordinary"),
    [
        (
            "masked",
            "Bob met NASA. Tom",
            " did n't .",
            "[MALE] met nasa . [MALE] did n't .",
            " didn't.",
        ),
        (
            "masked",
            "then Ann look",
            "ed . [FEMALE] left .",
            "then [FEMALE] looked . [FEMALE] left .",
            "ed. Ann left.",
        ),
        ("masked", "He said, “Go", " . ``", "he said , `` go . ``", '."'),
        ("words", "He saw Zorp", " .", "he saw zorp .", "."),
        ("words", "Zorp", " saw a dog .", "zorp saw a dog .", " saw a dog."),
        ("@tiny-bert", "He saw ☃ and a café", " .", "he saw ☃ and a café .", "."),
    ],
)
def test_the_text_starts_with_the_prefix(kind, text, sequel, raw, ordinary):
    prefix = Prefix.of(codec := codec_of(kind), text)
    assert prefix.raw([*prefix.ids, *codec.tokenizer.encode(sequel), codec.special.end]) == raw
    assert prefix.ordinary(raw, ["It rained."]) == text + ordinary


@pytest.mark.parametrize(
    ("text", "raw", "expected"),
    [
        (
            "[MALE] didn't",
            "[MALE] did n't . [MALE] left .",
            "Christopher didn't. Christopher left.",
        ),
        ("Bob told", "[MALE] told [MALE] a joke .", "Bob told Christopher a joke."),
        ("His son Bob sat.", "his son [MALE] sat . his son [MALE]", "His son Bob sat. His son Bob"),
    ],
)
def test_the_names_of_a_prefix_and_its_sequel_agree(text, raw, expected):
    assert Prefix.of(codec_of("masked"), text).ordinary(raw, ["Christopher ran."]) == expected


def test_a_prefix_has_the_tokens_that_the_same_target_starts_with():
    codec, sentences = codec_of("masked"), ("It rained.", "Tom didn't go.", "He slept.")
    target = codec.encode(Story(sentences, ""), ["went", "slept"])["target"]
    assert Prefix.of(codec, " Tom didn't go.\nHe slept.").ids == tuple(target[2:-2])


def test_what_cannot_be_a_prefix_is_refused():
    for wrong, message in ((["he", "a"], "one string"), ("he </s>", "ends a text")):
        with pytest.raises(UserError, match=message):
            Prefix.of(codec_of("words"), wrong)


def test_a_recurrent_model_goes_on_from_unknown_words_and_empty_texts_are_counted(caplog):
    story = Story(("He saw a dog.", "It ran.", "He went home."), "")
    model, codec = TASK.build(load_config("configs/shgn_roc.py:tiny,seq2seq"), [story] * 3)
    params, contexts = random_params(model), [story.sentences[:2]]
    bias = params["vocabulary"]["bias"]
    params["vocabulary"]["bias"] = bias + 50 * (np.arange(len(bias)) == codec.special.end)
    writer = TASK.writer("seq2seq", model, params, codec, Decoding(8), {"context_sentences": [2]})
    assert writer.generate_many(contexts) == [""]
    assert "1 of 1 texts are empty" in caplog.text and "--min-new-tokens" in caplog.text
    caplog.clear()
    (text,) = writer.generate_many(contexts, prefix="He saw Zorp", min_new_tokens=3, raw=True)
    assert text.startswith("he saw zorp ") and len(text.split()) == 6
    assert "as unknown: zorp" in caplog.text and "empty" not in caplog.text
    # One unknown token stands for both words, and each further letter costs a thirtieth.
    short, long = writer.log_likelihoods(contexts * 2, ["He saw zo.", "He saw zorp."])
    assert short - long == pytest.approx(2 * np.log(30), abs=1e-3)
