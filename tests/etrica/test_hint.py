import numpy as np
import pytest
from scipy.special import expit

from common.base.config import load_config
from common.data.features import Collator
from common.nn.losses import combine
from common.nn.model import LAST_STEP
from common.text.story import Story
from etrica_jax.data.features import shuffled
from etrica_jax.evaluate import evaluate
from etrica_jax.task import TASK
from etrica_jax.train import train
from tests.support import (
    assert_trees_close,
    batch_of,
    gradient_of,
    journal,
    random_params,
    terms_of,
    without_gradient,
)

CONFIG = load_config("configs/roc.py:tiny,hint", {"model.dropout": 0.0})
MODEL, CODEC = TASK.build(CONFIG)
COLLATOR = Collator(MODEL, CODEC.special)
SENTENCES = ["Tom had a dog.", "It ran off.", "He looked for it all day.", "Sue found it!", "Good."]


def example_of(sentences):
    example = CODEC.encode(Story(tuple(sentences), "test"), ["ran"])
    similarities = np.random.default_rng(0).uniform(size=(len(sentences) - 1) ** 2)
    return {**example, "similarities": similarities}


EXAMPLES = [example_of(SENTENCES[:count]) for count in (5, 3, 2, 4)]


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_shuffled_story_is_the_same_sentences_in_a_wrong_order(count):
    true = example_of(SENTENCES[:count])
    wrong = shuffled(true, CODEC.special)
    places = wrong["places"].tolist()
    assert places != sorted(places) == list(range(count - 1))
    expected = example_of([SENTENCES[0], *(SENTENCES[1 + place] for place in places)])
    np.testing.assert_array_equal(wrong["target"], expected["target"])
    assert wrong["similarities"][1] == true["similarities"][places[0] * (count - 1) + places[1]]


def test_the_order_loss_pair_by_pair():
    params = random_params(MODEL)
    model, w = MODEL.bind({"params": params}), params["order"]["kernel"] / np.sqrt(32)
    story_losses, right, yes = [], [], []
    for true in (EXAMPLES[0], EXAMPLES[1], EXAMPLES[3]):  # The other has no pair.
        wrong = shuffled(true, CODEC.special)
        for target, places in (
            (true["target"], sorted(wrong["places"])),
            (wrong["target"], wrong["places"]),
        ):
            alone = batch_of(COLLATOR, [{**true, "target": target}], 1, 1)
            states = np.asarray(model.decode(model.encode(alone["inputs"]), alone["target"].tokens))
            h = states[0, np.flatnonzero(target == CODEC.tokenizer.id_of("<sen>")) + 1]
            pairs = [(i, j) for i in range(len(h)) for j in (i + 1, i + 2) if j < len(h)]
            labels = np.array([places[j] - places[i] in (1, 2) for i, j in pairs])
            chances = np.array([expit(h[i] @ w @ h[j]) for i, j in pairs])
            loss = -np.log(np.where(labels, chances, 1 - chances)).mean()
            story_losses.append(0.01 * loss if target is true["target"] else loss)
        right += list((chances > 0.5) == labels)
        yes += list(labels)

    terms = terms_of(MODEL, params, batch_of(COLLATOR, EXAMPLES, 2, 2))
    assert terms["order"].mean == pytest.approx(np.mean(story_losses), rel=1e-4)
    assert terms["order_accuracy"].mean == pytest.approx(np.mean(right))
    assert terms["order_positives"].mean == pytest.approx(np.mean(yes))
    expected = terms["lm"].mean + 0.1 * terms["sentence"].mean + terms["order"].mean
    assert combine(terms, MODEL.loss_weights(LAST_STEP)) == pytest.approx(expected)


def test_only_true_stories_count_in_the_language_model_loss():
    plain, _ = TASK.build(load_config("configs/roc.py:tiny,bart", {"model.dropout": 0.0}))
    params, collators = random_params(MODEL), (COLLATOR, Collator(plain, CODEC.special))
    ours, barts = (terms_of(x.model, params, batch_of(x, EXAMPLES, 2, 2)) for x in collators)
    assert_trees_close(ours["lm"], barts["lm"])
    assert ours["lm"].size - ours["words"].size == 2 * (4 + 2 + 1 + 3)


def test_packing_and_accumulation_change_no_gradient_and_every_parameter_gets_one():
    params = random_params(MODEL)
    grads, terms = gradient_of(MODEL, params, batch_of(COLLATOR, EXAMPLES, 4, 1))
    assert grads.keys() == {"vocabulary", "encoder", "decoder", "similarity", "order"}
    assert without_gradient(grads) == []
    assert_trees_close(
        gradient_of(MODEL, params, batch_of(COLLATOR, EXAMPLES, 2, 3), 2), (grads, terms)
    )


def test_from_training_to_scores(tmp_path):
    train(load_config("configs/roc.py:tiny,hint", {"train.steps": 4}), tmp_path)
    scores, logged = evaluate(tmp_path, "val", one_sentence_per_event=True), journal(tmp_path)[-1]
    assert logged["stage"] == "hint"
    assert scores["ppl"] == pytest.approx(logged["val_ppl"], rel=1e-5)
    assert scores["order_accuracy"] == pytest.approx(100 * logged["val_order_accuracy"])
    assert scores["order_majority"] == pytest.approx(100 - 100 * logged["val_order_positives"])
