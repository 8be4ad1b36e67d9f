import json
import random

import pytest

from common.bundled import resolve
from common.inference.evaluator import Evaluator
from common.scoring.output import Output
from common.text.forms import TextForm, join_tokens
from shgn_jax import evaluate

ROWS = [x.split("\t") for x in resolve("@sample/train.tsv").read_text().splitlines()]
CONTEXTS = [TextForm("lower").to_corpus(row[0]) for row in ROWS]
REFERENCES = [TextForm("lower").to_corpus(" ".join(row[1:])) for row in ROWS]


def weakened(text, rng):
    """Two words in three come from other stories."""
    other = rng.choice(REFERENCES).replace(".", "").split()
    return " ".join(
        x if x == "." or rng.random() < 1 / 3 else rng.choice(other) for x in text.split()
    )


CLEAN = [weakened(text, random.Random(n)) for n, text in enumerate(REFERENCES)]


def warnings(*columns, paper="shgn", **options):
    return Evaluator(paper, **options).record(list(map(Output, *columns)))[0]["warnings"]


@pytest.mark.parametrize("paper", ["etrica", "shgn"])
@pytest.mark.parametrize("count", [1, 2, 5, 20, 176])
def test_clean_files_get_none(paper, count):
    assert warnings(CLEAN[:count], REFERENCES, CONTEXTS, paper=paper) == []
    assert warnings(CLEAN[:count], REFERENCES, paper=paper) == []


def test_western_accents_and_a_stray_echo_get_none():
    texts = ["zoë ordered a crème brûlée .", *REFERENCES[1:]]
    assert warnings([*texts[:-1], f"{CONTEXTS[-1]} {texts[-1]}"], texts, CONTEXTS) == []


def test_attached_punctuation_moves_shgns_bleu():
    (warning,) = warnings(map(join_tokens, CLEAN), REFERENCES)
    assert "attached punctuation" in warning and "bleu1_published" in warning


def test_case_moves_etricas_subword_scores_and_not_shgns():
    (warning,) = warnings(map(str.title, CLEAN), REFERENCES, paper="etrica")
    assert "upper-case letters" in warning and "bleu1_published" in warning
    assert warnings(map(str.title, CLEAN), REFERENCES) == []


@pytest.mark.parametrize("token", ["</s>", "<pad>", "<|endoftext|>", "[SEP]", "<extra_id_0>", "▁"])
def test_special_tokens_are_named(token):
    (warning,) = warnings([f"{token} {CLEAN[0]}", *CLEAN[1:]], REFERENCES)
    assert f"1 of 176 predictions hold special tokens ({token})" in warning


def test_a_context_left_in_is_found_with_or_without_the_contexts():
    whole = [f"{a} {b}" for a, b in zip(CONTEXTS, CLEAN, strict=True)]
    assert "176 of 176 predictions hold their context" in warnings(whole, REFERENCES, CONTEXTS)[0]
    assert "references hold their context" in warnings(CLEAN, whole, CONTEXTS)[0]
    assert "If the context is left in them" in warnings(whole, REFERENCES)[0]


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([*CLEAN[1:], CLEAN[0]], "line 1 to 176, the predictions fit the references below"),
        (["story", "id", *CLEAN[:-2]], "above better than their own: the lines are shifted by 2"),
        ([*CLEAN[:100], *CLEAN[101:], CLEAN[0]], "line 101 to 17"),
        (random.Random(0).sample(CLEAN, 176), "no better than another story's"),
        (CLEAN[88:], "no better than another story's"),
        ([*REFERENCES[1:3], REFERENCES[0]], "no better than another story's"),
    ],
    ids=["shifted", "header", "dropped", "shuffled", "other split", "three"],
)
def test_predictions_of_other_stories(predictions, message):
    (warning,) = warnings(predictions, REFERENCES)
    assert message in warning


@pytest.mark.parametrize("text", ["пёс нашёл кость .", "狗找到了骨头。", "ο σκύλος ran ."])
def test_rouge_cannot_read_other_alphabets(text):
    found = warnings(["a b", text], ["a b", text])
    assert len(found) == 2 and "ROUGE reads Latin letters only" in found[0] and "line 2" in found[0]


def test_vectors_that_lack_the_words(write):
    glove = write("glove.txt", "dog 1 0\n")
    (warning,) = warnings(["the dog ate bones ."], ["a dog ."], glove=glove)
    assert "glove.txt lacks 67% of the predictions' words" in warning


def test_mixed_forms():
    found = " ".join(warnings(["tom didn't go ."], ["[MALE] did n't go ."]))
    assert "only the references have name masks" in found
    assert "only the references have split clitics" in found


def test_the_command_logs_and_stores_them_for_the_rival_too(write, capsys, caplog):
    files = {"predictions": "a <pad>", "references": "a", "against": "\n"}
    evaluate.main([f"--{flag}={write(flag, text)}" for flag, text in files.items()])
    first, second = json.loads(capsys.readouterr().out)["warnings"]
    assert "<pad>" in first and first in caplog.text
    assert second.startswith("In --against: 1 of 1 predictions are empty")
