import random
import re

import pytest
from nltk.tokenize import TreebankWordTokenizer

from common.text.capitals import learn_casing
from common.text.forms import TextForm, join_tokens, split_punctuation, split_treebank
from common.text.names import mask_names
from common.text.sentences import split_sentences

MASKED = TextForm("masked")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tom didn't see Mary's dog.", "[MALE] did n't see [FEMALE] 's dog ."),
        ("Tom didn’t see Mary’s dog .", "[MALE] did n't see [FEMALE] 's dog ."),
        ("Chris cannot pay $4.50, sadly!", "[NEUTRAL] can not pay $ 4.50 , sadly !"),
        ('Mr. Jones said "no."', "mr . jones said `` no . ``"),
        ("My dog ran. In June it came home.", "my dog ran . in june it came home ."),
    ],
)
def test_the_papers_form_is_reached_and_then_kept(text, expected):
    assert MASKED.to_corpus(text) == expected
    assert MASKED.to_corpus(expected) == expected


def test_sentences_that_skip_nltk_are_split_as_it_splits_them():
    pieces = "a|did|n|can|not|gon|na|more|4|[MALE]|n't|'s|'ll|'d|'n|'|-|.|,|!|?|é".split("|")
    rng, theirs = random.Random(0), TreebankWordTokenizer()
    for _ in range(5000):
        text = "".join(rng.choices(pieces + [" "] * 12, k=rng.randint(1, 7)))
        expected = " ".join(theirs.tokenize(split_punctuation(text)))
        assert split_treebank(text) == re.sub(r"\[ MALE \]", "[MALE]", expected), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Will lost. Will you help?", "[MALE] lost. Will you help?"),
        ("Don said: Don't.", "[MALE] said: Don't."),
        ("April was born in April.", "[FEMALE] was born in April."),
        ("Virginia met Liam in Virginia.", "[FEMALE] met [MALE] in Virginia."),
        ("Diego left San Diego last Tuesday.", "[MALE] left San Diego last Tuesday."),
        ("Soon Santa came on Sunday.", "Soon Santa came on Sunday."),
    ],
)
def test_words_that_look_like_names_stay(text, expected):
    assert mask_names(text) == expected


def test_the_other_forms():
    assert TextForm("lower").to_corpus("Tom's dog didn't, no.") == "tom's dog didn't , no ."
    assert TextForm("natural").to_corpus("Tom's dog didn't , no .") == "Tom's dog didn't, no."


def test_ordinary_text_is_not_joined_further():
    text = 'She said "yes", then (quietly) "no" to the boys\' $4.50 at 9:30.'
    assert join_tokens(text) == text


def test_ordinary_text_gets_names_and_capitals_back():
    form = TextForm("masked", {"texas": "Texas"})
    raw = "[MALE] did n't see mr . okafor in texas . i paid [FEMALE] $ 5 ! `` fine , `` she said ."
    assert form.to_ordinary(raw, ["Tom and Anna met Mr. Okafor."]) == (
        'Tom didn\'t see Mr. Okafor in Texas. I paid Anna $5! "Fine," she said.'
    )


def test_a_prompt_teaches_names_but_does_not_respell_common_words():
    form = TextForm("masked", learn_casing(["He saw the lion and a cake."]))
    prompts = ["Priya got an A for The Lion King in San Diego. Running was hard."]
    assert form.to_ordinary("then priya saw a lion running .", prompts) == (
        "Then Priya saw a lion running."
    )


def test_casing_comes_from_mid_sentence_majorities():
    sentences = ["The TV was in Texas.", "Then the Dog show came.", "A dog saw the dog."]
    assert learn_casing(sentences) == {
        **{word: word for word in ("was", "in", "the", "dog", "show", "came", "saw")},
        **{"tv": "TV", "texas": "Texas"},
    }


def test_a_name_does_not_hide_the_sentence_after_a_quote():
    form = TextForm("lower", {"texas": "Texas"})
    assert form.to_ordinary('he said " texas . " she left .') == 'He said "Texas." She left.'


@pytest.mark.slow
def test_the_masked_corpus_passes_unchanged(real_data):
    lines = (real_data / "roc-masked/val.txt").read_text().splitlines()
    lines += (real_data / "roc-masked/test.target").read_text().splitlines()
    changed = [x for x in lines if " ".join(map(MASKED.to_corpus, split_sentences(x))) != x.strip()]
    assert changed == []


@pytest.mark.slow
def test_the_masks_agree_with_the_papers_on_held_out_stories(real_data):
    from benchmarks.name_masks import agreement, aligned_stories

    found = agreement(aligned_stories(real_data / "roc", real_data / "roc-masked")["test"])
    assert found["stories"] == 4909
    assert found["of those, found by us"] > 0.95 and found["also theirs"] > 0.95
