"""Perplexities over different tokens, in the scores, the report and the card."""

import json
import math

import numpy as np
import pytest

from common import bundled
from common.base.errors import UserError
from common.inference.evaluator import Evaluator
from common.scoring.output import Output
from common.scoring.perplexity import perplexities, spelling_cost
from common.text.tokenizer import Tokenizer
from common.weights.card import make_card, with_scores
from tests.common.scoring.test_report import edit, figures, report

REFERENCES = ["he sat ."] * 12 + ["he ran ."] * 8 + ["he flew ."] * 4
LARGE, SMALL = (Tokenizer.of_words(REFERENCES, size, 1) for size in (8, 7))  # To "ran", or "sat".
BERT, BART = (Tokenizer.from_folder(bundled.resolve(f"@tiny-{x}")) for x in ("bert", "bart"))
DECODING = {"do_sample": False, "num_beams": 1}


@pytest.fixture
def scored(tmp_path):
    """Writes the scores of a model with this loss on each story, and returns their file."""

    def scored(name, tokenizer, losses, is_exact=True):
        counts = [len(ids) + 1 for ids in tokenizer.encode_many(REFERENCES)]
        per_token = np.stack(np.broadcast_arrays(losses, counts), axis=1).astype(float)
        tallies, facts = perplexities(per_token, per_token[:, 0], REFERENCES, tokenizer, is_exact)
        evaluator = Evaluator("shgn", output=tmp_path / f"{name}.json")
        outputs = [Output("he sat .", text) for text in REFERENCES]
        evaluator.save(*evaluator.record(outputs, tallies, facts))
        return evaluator.output

    return scored


def test_an_unknown_word_costs_its_spelling_in_the_perplexity_per_word(scored):
    scores = json.loads(scored("a", LARGE, 8.0).read_text())
    assert "ppl" not in scores and scores["ppl_word_level"] == pytest.approx(math.exp(2))
    assert scores["ppl_per_word"] == pytest.approx(math.exp(2 + 4 * 5 * math.log(30) / 96))
    assert scores["unknown_share"] == pytest.approx(4 / 72)
    expected = {"kind": "words", "vocabulary": 8, "reference_words": 72, "unknown_words": 4}
    assert scores["tokens"].items() >= expected.items()


def test_spellings_are_a_distribution():
    end = math.exp(-spelling_cost(""))
    letter, other = (math.exp(-spelling_cost(x)) / end for x in "a7")
    assert end + 26 * letter + 230 * other == pytest.approx(1)
    assert spelling_cost("é") == spelling_cost("77")


def test_the_perplexity_per_word_does_not_depend_on_the_tokens(scored):
    bert, bart = (json.loads(scored("a", x, 8.0).read_text()) for x in (BERT, BART))
    assert bert["ppl_per_word"] == bart["ppl_per_word"] == pytest.approx(math.exp(2))
    assert bert["tokens"]["sha256"] != bart["tokens"]["sha256"]
    assert BERT.unknown_words("he sat 龍 .") == ["龍"] and BART.unknown_words("龍 <unk>") == []


def test_a_small_vocabulary_wins_no_column(scored, tmp_path):
    # Each is the best possible model: it gives each text that it can tell apart its frequency.
    large = scored("large", LARGE, -np.log([1 / 2] * 12 + [1 / 3] * 8 + [1 / 6] * 4))
    files = report(tmp_path, large, scored("small", SMALL, math.log(2)))
    own = figures(files, "Word-level perplexity")
    assert float(own["small"]["value"]) < float(own["large"]["value"])
    assert (own["small"]["verdict"], own["small"]["best"]) == ("does not compare", "")
    assert figures(files, "Perplexity per word")["small"]["verdict"] == "worse"
    known = figures(files, "Perplexity per known word")
    assert known["small"]["value"] == known["large"]["value"] == f"{2 ** (1 / 4):.2f}"
    assert "large 4 of 72; small 12 of 72" in files["md"] and "on the 12 stories" in files["md"]
    assert "small: beside large, its vocabulary differs" in files["md"]


def test_each_kind_is_ranked_and_tested_only_against_its_own(scored, tmp_path):
    files = report(
        tmp_path,
        scored("bound", SMALL, 1.0, is_exact=False),
        scored("looser", SMALL, 1.5, is_exact=False),
        scored("bert", BERT, 9.0),
        scored("bart", BART, 2.0),
        scored("words", LARGE, 8.0),
        scored("better", LARGE, 4.0),
    )

    def marks(heading):
        return {name: x["best"] or x["verdict"] for name, x in figures(files, heading).items()}

    assert marks("Perplexity") == {"bert": "", "bart": "does not compare"}
    assert marks("Word-level perplexity") == {"words": "", "better": "yes"}
    assert marks("Perplexity per word") == {"bert": "", "bart": "yes", "words": "", "better": ""}
    for kind in ("Word-level perplexity", "Perplexity per word", "Perplexity per known word"):
        assert marks(f"{kind} (bound)") == dict.fromkeys(["bound", "looser"], "does not compare")


def test_scores_that_do_not_say_their_tokens_compare_as_before(scored, tmp_path):
    new, old = scored("new", BART, 8.0), scored("old", BART, 4.0)
    old.write_text(
        json.dumps({k: x for k, x in json.loads(old.read_text()).items() if k != "tokens"})
    )
    files = report(tmp_path, new, old)
    assert figures(files, "Perplexity")["old"]["verdict"] == "better"
    assert "known word" not in files["md"]
    edit(old, tokens={"kind": "words"})
    with pytest.raises(UserError, match="damaged: its tokens"):
        report(tmp_path, new, old)


def test_a_card_names_and_defines_its_models_perplexities(scored):
    data = {"path": None, "stories": {"val": 24}, "sha256": {"val": ""}}
    validation = {"step": 1, "val_loss": 2.0, "val_ppl": 3.0}
    card = make_card("", {}, data, validation, "ppl_word_level_bound")
    assert "whole words" in card and "only an upper bound" in card
    scores = json.loads(scored("a", LARGE, 8.0, is_exact=False).read_text())
    card = with_scores(card, [scores | {"data": data, "decoding": DECODING}])
    assert "| ROUGE-L | Word-level perplexity (bound) | Perplexity per word (bound) |" in card
    assert "(4 of 72 words unknown)" in card and "- Perplexity per word (bound): The" in card
