import random
from pathlib import Path

import numpy as np
import pytest

from common.base.errors import UserError
from common.inference.evaluator import Evaluator
from common.scoring import optional
from common.scoring.output import Output
from common.scoring.signature import Signature

PAIRS = [
    ("he bought a large auto .", "he bought a big car ."),
    ("the dogs were running home , and then they slept for hours .", "a dog runs home ."),
    ("she was glad .", "she was glad ."),
    ("nothing alike", "they sold the old house to a friend of theirs ."),
    ("", "it rained ."),
]


def scored(pairs, **options):
    scores, found = Evaluator("shgn", **options).record([Output(*pair) for pair in pairs])
    return scores, {name: tally[:, 0] / 100 for name, tally in found.tallies.items()}


@pytest.fixture
def wordnet():
    try:
        optional.wordnet()
    except UserError as error:
        pytest.skip(str(error))


def test_meteor_is_nltks(wordnet):
    from nltk.translate.meteor_score import meteor_score

    found = scored(PAIRS, metrics=["meteor"])[1]["meteor"]
    assert found == pytest.approx([meteor_score([r.split()], p.split()) for p, r in PAIRS])
    # With "auto" for "car", all three words match, in one chunk.
    synonyms = scored([("his auto broke", "his car broke")], metrics="meteor")[0]["meteor"]
    assert synonyms == pytest.approx(100 * (1 - 0.5 / 3**3))


def test_cider_is_cocos():
    from pycocoevalcap.cider.cider import Cider

    rng = random.Random(0)
    pairs = PAIRS + [
        [" ".join(rng.choices("abcde", k=rng.randrange(1, 15))) for _ in "pr"] for _ in range(60)
    ]
    predictions, references = ({n: [x[side]] for n, x in enumerate(pairs)} for side in (0, 1))
    mean, each = Cider().compute_score(references, predictions)
    scores, found = scored(pairs, metrics="cider")
    assert found["cider"] == pytest.approx(each) and scores["cider"] == pytest.approx(100 * mean)
    assert "CIDEr is 0" in scored(PAIRS[:1], metrics="cider")[0]["warnings"][0]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["FacebookAI/roberta-base", "google-bert/bert-base-uncased"])
def test_bertscore_is_its_authors(model):
    import bert_score
    from bert_score.utils import model2layers

    name, pairs = Path(model).name, [*PAIRS[:-1], ("Zoë didn't GO.", "[FEMALE] did n't go .")]
    assert optional.BERTSCORE_LAYERS.items() <= model2layers.items()
    *_, expected = bert_score.score(
        *map(list, zip(*pairs, strict=True)), model_type=model, num_layers=model2layers[name]
    )
    scores, found = scored(pairs, metrics="bertscore", bertscore_model=model)
    np.testing.assert_allclose(found["bertscore"], expected, atol=1e-5)
    assert Signature.parse(scores["signature"]).bertscore.startswith(
        f"{name},layer={model2layers[name]},"
    )


def test_bertscore_says_its_layer_and_what_it_cannot_read():
    pairs = [*PAIRS, ("go " * 600, "go .")]
    options = {"metrics": "bertscore", "bertscore_model": "@tiny-bert", "bertscore_layer": 1}
    scores, found = scored(pairs, **options)
    assert found["bertscore"][[2, 4]] == pytest.approx([1, 0])
    assert "|bertscore:@tiny-bert,layer=1," in scores["signature"]
    assert any("BERTScore reads only the first" in x for x in scores["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "cider,spice"}, "'spice'.*meteor"),
        ({"bertscore_layer": 2}, "go with --metrics bertscore"),
        ({"metrics": "bertscore", "bertscore_model": "@tiny-bert"}, "give --bertscore-layer"),
        (
            {"metrics": "bertscore", "bertscore_model": "@tiny-bert", "bertscore_layer": 9},
            "has layers 1 to",
        ),
    ],
)
def test_wrong_options_are_refused_before_any_text(options, message):
    with pytest.raises(UserError, match=message):
        Evaluator("shgn", **options).check(1)
