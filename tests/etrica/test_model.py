import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

from common.base.config import load_config
from common.data.features import Collator
from common.nn.losses import combine
from common.nn.model import LAST_STEP
from common.nn.params import parameter_shapes
from common.nn.sequences import Encoded
from common.text.story import Story
from common.weights.bart import bart_params
from common.weights.checkpoint import Checkpoint
from etrica_jax.models.etrica import Fusion
from etrica_jax.task import TASK
from tests.support import (
    assert_trees_close,
    batch_of,
    gradient_of,
    random_params,
    terms_of,
    without_gradient,
)

CHECKPOINT = Checkpoint.find("@tiny-bart")
_, CODEC = TASK.build(load_config("configs/roc.py:tiny"))
(SEPARATOR,) = CODEC.special.separators
SENTENCES = ["Tom had a dog.", "It ran off.", "He looked for it all day.", "Sue found it!", "Good."]


def make_collator(variant="", dtype=jnp.float32):
    model, _ = TASK.build(load_config(f"configs/roc.py:tiny,{variant}", {"model.dropout": 0.0}))
    return Collator(model.clone(dtype=dtype), CODEC.special)


@pytest.fixture(scope="module")
def examples():
    """Seven stories of two to five sentences."""
    rng, examples = np.random.default_rng(0), []
    for count in (5, 2, 3, 4, 5, 2, 3):
        sentences = tuple(map(str, rng.permutation(SENTENCES)[:count]))
        example = CODEC.encode(Story(sentences, "test"), [s[3:] for s in sentences[1:]])
        examples.append({**example, "similarities": rng.uniform(size=(count - 1) ** 2)})
    return examples


def test_the_three_sequences():
    example = CODEC.encode(
        Story(("Tom ran.", "He fell.", "It hurt <sen>."), "test"), ["fell", "hurt"]
    )
    words, token = CODEC.tokenizer.encode_words, CODEC.tokenizer.id_of
    assert example["context"].tolist() == [0, *words("[MALE] ran ."), 2]
    plan = [
        token("[EVENT_s]"),
        *words("fell"),
        token("[EVENT_sep]"),
        *words("hurt"),
        token("[EVENT_e]"),
    ]
    assert example["events"].tolist() == [0, *plan, 2]
    story = [*words("he fell ."), token("<sen>"), *words("it hurt < sen > ."), token("<sen>")]
    assert example["target"].tolist() == [2, 0, *story, 2]


def test_fusion_is_equations_2_to_4():
    rng = np.random.default_rng(0)
    events, context = rng.normal(size=(3, 8)), rng.normal(size=(5, 8))
    w = {name: rng.normal(size=(8, 8)) for name in ("query", "key", "value", "output")}
    heads = []
    for head in (slice(0, 4), slice(4, 8)):
        q, k, v = (
            events @ w["query"][:, head],
            context @ w["key"][:, head],
            context @ w["value"][:, head],
        )
        heads.append(softmax(q @ k.T / np.sqrt(4), axis=1) @ v)
    expected = np.hstack(heads) @ w["output"]

    params = {"attention": {name: {"kernel": kernel} for name, kernel in w.items()}}
    inputs = (Encoded(x[None], np.ones((1, len(x)), int)) for x in (events, context))
    attended = Fusion(heads=2).apply({"params": params}, *inputs)
    np.testing.assert_allclose(attended[0], expected, atol=1e-5)


def test_the_decoder_reads_equations_5_and_6(examples):
    collator = make_collator()
    params, inputs = random_params(collator.model), batch_of(collator, examples[:1], 1, 1)["inputs"]
    model = collator.model.bind({"params": params})
    context = model.encoder(model.vocabulary(inputs["source"].ids), inputs["source"])
    events = model.event_encoder(model.vocabulary(inputs["events"].ids), inputs["events"])
    expected = np.hstack([context.states, events.states + 0.1 * model.fusion(events, context)])
    np.testing.assert_allclose(model.encode(inputs).states, expected, atol=1e-6)


def test_the_loss_is_equations_10_to_16(examples):
    collator = make_collator()
    params = random_params(collator.model)
    model, token_losses, word_losses, sentence_losses = (
        collator.model.bind({"params": params}),
        [],
        [],
        [],
    )
    for example in examples[:3]:
        alone = batch_of(collator, [example], 1, 1)
        states = model.decode(model.encode(alone["inputs"]), alone["target"].tokens)
        log_probs, ids = (
            log_softmax(np.asarray(model.logits(states))[0], axis=-1),
            example["target"],
        )
        for t in range(2, len(ids)):
            token_losses.append(-log_probs[t - 1, ids[t]])
            word_losses += token_losses[-1:] * int(ids[t] != SEPARATOR)
        h = np.asarray(states)[0, np.flatnonzero(ids == SEPARATOR)]
        m, w = len(h), params["similarity"]["kernel"] / np.sqrt(32)
        truth = example["similarities"].reshape(m, m)
        errors = [
            max(abs(truth[i, j] - expit(h[i] @ w @ h[j] + h[j] @ w @ h[i])), 0.1)
            for i in range(m)
            for j in range(m)
        ]
        sentence_losses.append(sum(errors) / m**2)

    terms = terms_of(collator.model, params, batch_of(collator, examples[:3], 2, 2))
    assert terms["sentence"].mean == pytest.approx(np.mean(sentence_losses), rel=1e-4)
    assert terms["words"].mean == pytest.approx(np.mean(word_losses), rel=1e-5)
    expected = np.mean(token_losses) + 0.1 * np.mean(sentence_losses)
    assert combine(terms, collator.model.loss_weights(LAST_STEP)) == pytest.approx(
        expected, rel=1e-5
    )


def test_padding_packing_and_accumulation_change_neither_loss_nor_gradient(examples):
    collator = make_collator()
    params = random_params(collator.model)
    expected = gradient_of(collator.model, params, batch_of(collator, examples, 7, 1))
    assert_trees_close(
        gradient_of(collator.model, params, batch_of(collator, examples, 9, 1, spare=16)), expected
    )
    assert_trees_close(
        gradient_of(collator.model, params, batch_of(collator, examples, 2, 4)), expected
    )
    assert_trees_close(
        gradient_of(collator.model, params, batch_of(collator, examples, 6, 2), 3), expected
    )


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("", "event_encoder fusion similarity"),
        ("no_sen", "event_encoder fusion"),
        ("no_cm", "event_encoder similarity"),
        ("no_leading", "similarity"),
        ("no_events", "similarity"),
        ("bart", ""),
    ],
)
def test_each_variant_has_its_parts_and_every_parameter_gets_a_gradient(examples, variant, parts):
    collator = make_collator(variant)
    grads, _ = gradient_of(
        collator.model, random_params(collator.model), batch_of(collator, examples, 2, 4)
    )
    assert grads.keys() == {"vocabulary", "encoder", "decoder", *parts.split()}
    assert without_gradient(grads) == []


@pytest.mark.parametrize(
    ("variant", "features"),
    [("no_leading", ["events"]), ("no_events", ["context"]), ("bart", ["context", "events"])],
)
def test_what_a_single_encoder_reads(examples, variant, features):
    (source,) = batch_of(make_collator(variant), examples[:1], 1, 1)["inputs"].values()
    expected = np.concatenate([examples[0][name] for name in features])
    np.testing.assert_array_equal(source.ids[source.segments > 0], expected)


def test_bfloat16_follows_float32_and_keeps_float32_gradients(examples):
    full, half = make_collator(), make_collator(dtype=jnp.bfloat16)
    params, batch = random_params(full.model), batch_of(full, examples, 2, 4)
    grads, terms = gradient_of(half.model, params, batch)
    expected = float(terms_of(full.model, params, batch)["lm"].mean)
    assert terms["lm"].mean == pytest.approx(expected, rel=0.01)
    assert terms["lm"].mean != expected
    assert all(g.dtype == np.float32 and np.isfinite(g).all() for g in jax.tree.leaves(grads))


@pytest.mark.parametrize("inherit", ["all", "event_encoder"])
def test_the_second_stage_starts_from_the_first(inherit):
    config, model = (
        load_config("configs/roc.py:tiny", {"stages.inherit": inherit}),
        make_collator().model,
    )
    first, second = model.stages(config, None)
    tuned = random_params(first.model)
    params, base = (
        second.initial_params(tuned),
        tuned if inherit == "all" else bart_params(CHECKPOINT),
    )
    assert_trees_close(params["event_encoder"], tuned["encoder"], 0, 0)
    for part in ("encoder", "decoder"):
        assert_trees_close(params[part], base[part], 0, 0)
    assert jax.tree.map(np.shape, params) == jax.tree.map(np.shape, parameter_shapes(model))
    assert first.model == make_collator("bart").model
