"""BART against `transformers` in PyTorch."""

import json
from dataclasses import replace

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

from common.base.errors import UserError
from common.base.sharding import Placement
from common.inference.generation import generation_step
from common.nn.decoding import Decoding, Search, SpecialTokens
from common.nn.pretrained import Bart
from common.weights.bart import bart_config, bart_params, convert_bart
from common.weights.checkpoint import Checkpoint
from common.weights.convert import resize_vocabulary
from tests.support import assert_trees_close, for_torch, padded, scramble

SPECIAL = SpecialTokens(prefix=(2, 0), end=2, pad=1)
SOURCES = [[0, 5, 9, 30, 7, 2], [0, 11, 2], [0, 8, 8, 21, 2]]
TARGETS = [[2, 0, 6, 7, 12], [2, 0, 33, 4, 4], [2, 0, 19, 3, 25]]


@pytest.fixture(scope="module")
def theirs():
    config = transformers.BartConfig(
        **dict(vocab_size=40, d_model=16, max_position_embeddings=32, scale_embedding=True),
        **dict(encoder_layers=1, encoder_attention_heads=2, encoder_ffn_dim=24),
        **dict(decoder_layers=2, decoder_attention_heads=4, decoder_ffn_dim=20),
    )
    model = scramble(transformers.BartForConditionalGeneration(config))
    model.final_logits_bias[0, 2] = 1.0  # So that some texts end early.
    return model


@pytest.fixture
def folder(theirs, tmp_path):
    theirs.save_pretrained(tmp_path)
    return tmp_path


def load(name):
    checkpoint = Checkpoint.find(str(name))
    return Bart(bart_config(checkpoint)), bart_params(checkpoint)


def assert_same_logits(model, params, theirs, sources, targets, atol):
    size = model.config.vocab_size
    source, target = padded(sources, size), padded(targets, size)
    logits = jax.jit(model.apply)({"params": params}, {"source": source}, target)
    with torch.no_grad():
        expected = theirs(**for_torch(source, 1), decoder_input_ids=torch.tensor(targets)).logits
    np.testing.assert_allclose(logits[..., :size], expected, rtol=0, atol=atol)
    assert jax.nn.softmax(logits)[..., size:].max() == 0


def assert_same_tokens(model, params, theirs, sources, given=(), results=1, **settings):
    source = padded(sources, model.config.vocab_size)
    decoding, rows = Decoding(14, **settings), np.arange(len(sources))
    generate = generation_step(model, SPECIAL, Placement().mesh)
    search = replace(Search.of(decoding), results=results).after(given, 8)
    ours = generate(params, search, 0, {"source": source}, rows, None).tolist()
    tokens = dict(decoder_start_token_id=2, forced_bos_token_id=0, eos_token_id=2, pad_token_id=1)
    inputs, settings = for_torch(source, 1), {**settings, "max_new_tokens": 14}
    if given:
        inputs["decoder_input_ids"] = torch.tensor([[2, 0, *given]] * len(sources))
    else:  # There, the forced <s> is a new token.
        settings |= {key: x + 1 for key, x in settings.items() if key.endswith("new_tokens")}
    theirs.generation_config = transformers.GenerationConfig(
        num_return_sequences=results, **tokens, **settings
    )
    expected = theirs.generate(**inputs)[:, 2:].tolist()

    def up_to_end(row):
        return row[: row.index(2) + 1] if 2 in row else row

    assert list(map(up_to_end, ours)) == list(map(up_to_end, expected))


def test_logits_of_a_small_model(folder, theirs):
    assert_same_logits(*load(folder), theirs, SOURCES, TARGETS, atol=1e-5)


def test_each_candidate_continues_its_own_past(folder, theirs):
    """At the likeliest tokens that make up a nucleus, by PyTorch's logits for that text alone."""
    model, params = load(folder)
    decoding, source = Decoding(10, do_sample=True, top_p=0.7, candidates=4), padded(SOURCES, 40)
    generate = generation_step(model, SPECIAL, Placement().mesh)
    rows = generate(params, Search.of(decoding), 0, {"source": source}, np.arange(3), None).tolist()
    assert len({tuple(row) for row in rows}) > 9
    for number, row in enumerate(rows):
        row = row[: row.index(2) + 1] if 2 in row else row
        inputs, target = torch.tensor([SOURCES[number // 4]]), torch.tensor([[2, 0, *row[:-1]]])
        with torch.no_grad():
            chances = theirs(inputs, decoder_input_ids=target).logits[0, 1:].softmax(-1)
        chosen = chances[range(len(row)), row][:, None]
        assert (chances * (chances > chosen)).sum(-1).max() < 0.7


def test_gradients_of_a_small_model(folder, theirs):
    model, params = load(folder)
    source, target, labels = padded(SOURCES, 40), padded(TARGETS, 40), np.roll(TARGETS, -1, 1)

    def loss(params):
        bound = model.bind({"params": params})
        return bound.losses(bound.decode(bound.encode({"source": source}), target), labels).mean()

    output = theirs(
        **for_torch(source, 1), decoder_input_ids=torch.tensor(TARGETS), labels=torch.tensor(labels)
    )
    output.loss.backward()
    tensors = {name: parameter.grad.numpy() for name, parameter in theirs.named_parameters()}
    expected = convert_bart("gradients", tensors, model.config)
    value, grads = jax.jit(jax.value_and_grad(loss))(params)
    del grads["vocabulary"]["bias"], expected["vocabulary"]["bias"]  # PyTorch does not train it.
    assert value == pytest.approx(output.loss.item(), rel=1e-5)
    assert_trees_close(grads, expected, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"no_repeat_ngram_size": 2},
        {"num_beams": 4},
        {"num_beams": 3, "length_penalty": 0.0},
        {"num_beams": 5, "length_penalty": 2.0, "no_repeat_ngram_size": 3},
        pytest.param(
            {"num_beams": 3, "length_penalty": 0.0, "min_new_tokens": 4, "results": 3},
            marks=pytest.mark.slow,
        ),
        {"num_beams": 4, "given": (7, 9, 7), "min_new_tokens": 1, "results": 2},
        {"given": (7, 9, 7), "min_new_tokens": 3, "no_repeat_ngram_size": 2},
    ],
)
def test_searches_of_a_small_model(folder, theirs, settings):
    rng = np.random.default_rng(0)
    sources = [[0, *rng.integers(3, 40, rng.integers(1, 9)), 2] for _ in range(64)]
    assert_same_tokens(*load(folder), theirs, sources, **settings)


def test_cached_decoding_equals_the_full_pass(folder):
    model, params = load(folder)
    bound, source, target = model.bind({"params": params}), padded(SOURCES, 40), padded(TARGETS, 40)
    full = bound({"source": source}, target)
    cache = bound.start({"source": source}, None, 2)
    for index in range(5):
        cache = cache.with_room(3 if index < 3 else 8)
        # The true text moves from beam to beam, and the other beam takes a wrong token.
        beam, ids = index % 2, np.full((3, 2), 39)
        ids[:, beam] = target.ids[:, index]
        logits, cache = bound.step(ids, np.full((3, 2), 1 - beam), index, cache)
        np.testing.assert_allclose(logits[:, beam], full[:, index], atol=1e-5)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pytorch_file_gives_the_same_parameters(folder, theirs, zipped):
    expected = load(folder)[1]
    (folder / "model.safetensors").unlink()
    file = folder / "pytorch_model.bin"
    torch.save(theirs.state_dict(), file, _use_new_zipfile_serialization=zipped)
    assert_trees_close(load(folder)[1], expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.encoder.layers.0.fc1.bias": None}, "missing: encoder.layers.0.fc1.bias"),
        ({"model.encoder.extra": np.ones(2)}, "unknown tensors: encoder.extra"),
        ({"model.encoder.layers.0.fc1.bias": np.ones(2)}, r"fc1.bias has shape \(2,\)"),
        ({"lm_head.weight": np.ones((40, 16))}, "must be tied"),
    ],
)
def test_wrong_tensors_are_refused(folder, change, message):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors") | change
    kept = {name: tensor.copy() for name, tensor in tensors.items() if tensor is not None}
    (folder / "model.safetensors").write_bytes(safetensors.numpy.save(kept))
    with pytest.raises(UserError, match=message):
        load(folder)


def test_bart_large_has_its_published_size(write, tmp_path):
    write("config.json", json.dumps(transformers.BartConfig().to_dict()))
    shapes = jax.eval_shape(
        lambda: Bart(bart_config(Checkpoint.find(str(tmp_path)))).init(
            jax.random.key(0), method="trace"
        )
    )
    # Less its key biases and unused positions; plus the vocabulary's padding and its bias.
    expected = 406_291_456 - (36 + 4) * 1024 + 39 * 1024 + 50_304
    assert sum(x.size for x in jax.tree.leaves(shapes)) == expected


def test_added_tokens_leave_the_others_alone(folder):
    params = load(folder)[1]
    embedding = resize_vocabulary(params, 40, 130, seed=0)["vocabulary"]["embedding"]
    assert embedding.shape == (256, 16)
    np.testing.assert_array_equal(embedding[:40], params["vocabulary"]["embedding"][:40])
    assert embedding[40:130].std() == pytest.approx(embedding[:40].std(), rel=0.1)


@pytest.mark.slow
def test_real_bart_base():
    name = "facebook/bart-base"
    model, params = load(name)
    theirs = transformers.BartForConditionalGeneration.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = ["Tom lost his dog in the park.", "The <mask> was late, so she <mask>.", "Café <mask>"]
    sources = tokenizer(texts).input_ids
    ours = Checkpoint.find(name).tokenizer()
    assert ours.enclose(ours.encode(texts[0])) == sources[0]
    assert_same_logits(model, params, theirs, sources, [[2, *s[:5]] for s in sources], atol=1e-3)
    assert_same_tokens(model, params, theirs, sources)
    assert_same_tokens(model, params, theirs, sources, num_beams=4)
