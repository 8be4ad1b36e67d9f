import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers
from scipy.special import log_softmax

from common.base.config import load_config
from common.data.examples import Split
from common.data.features import Collator
from common.data.rows import look_up
from common.nn.losses import combine
from common.nn.model import LAST_STEP
from common.nn.params import initialise, parameter_shapes
from common.nn.sequences import Encoded
from common.weights.bert import bert_decoder_params, bert_stack
from common.weights.checkpoint import Checkpoint
from shgn_jax.models.initialiser import BiLstm, FeatureConfig, align
from shgn_jax.models.shgn import GraphConfig, Shgn, ShgnConfig
from shgn_jax.task import TASK
from tests.support import (
    assert_trees_close,
    batch_of,
    gradient_of,
    padded,
    random_params,
    scramble,
    terms_of,
    without_gradient,
)

STORIES = """\
Tom baked a cake.\tThe oven was hot.\tThe cake burned.\tHe was sad.
It was not.\tShe smiled happily.
A dog barked.\tA cat ran.\tThe dog chased it.\tThey sat.\tBoth slept.\tIt rained.\tNight came.
The bus was late.\tAnn took a train.\tShe was glad.
Rain fell.\tHe got an umbrella.\tThe storm grew.\tHe hated it.
"""
TRIPLES = "".join(
    f"{word} /r/RelatedTo {concept}\n"
    for concept, words in {
        "kitchen": "bake oven",
        "food": "cake oven",
        "pet": "dog cat",
        "ride": "bus train",
    }.items()
    for word in words.split()
)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories")
    for name, text in {"train.tsv": STORIES, "val.tsv": STORIES, "triples": TRIPLES}.items():
        (folder / name).write_text(text)
    data = {"data.path": str(folder), "data.conceptnet": str(folder / "triples")}

    def build(variant="", **settings):
        settings = {f"model.{key}": value for key, value in {"dropout": 0.0, **settings}.items()}
        config = load_config(f"configs/shgn_roc.py:tiny,{variant}", data | settings)
        model, codec, dataset = TASK.prepare(config)
        table = dataset.table
        if table is not None and table.dtype == np.float32:
            # A random encoder gives every text nearly the same vector.
            table = np.random.default_rng(0).standard_normal(table.shape, np.float32)
        collator = Collator(model, codec.special, table)
        examples = [dataset.split("train")[index] for index in range(5)]
        return collator, examples, lambda: model.initial_params(config, dataset)

    return build


def decoder_of(checkpoint):
    graph = GraphConfig(("sentence",), FeatureConfig(4, True), 1, 2, "paper")
    model = Shgn(
        ShgnConfig(checkpoint.json()["vocab_size"], bert_stack(checkpoint), None, graph, 0, 0)
    )
    return model, initialise(model, 0, bert_decoder_params(checkpoint, parameter_shapes(model)))


def our_logits(model, params, ids, nodes, segments):
    def run(model, memory, target):
        return model.logits(model.decode(memory, target))[..., : model.config.vocab_size]

    target = padded(ids, model.config.vocab_size)
    return jax.jit(
        lambda p: model.apply({"params": p}, Encoded(nodes, segments), target, method=run)
    )(params)


def assert_same_decoder(theirs, folder, ids, atol):
    theirs.save_pretrained(folder)
    nodes = (
        np.random.default_rng(0).normal(size=(2, 5, theirs.config.hidden_size)).astype(np.float32)
    )
    segments = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0]])
    with torch.no_grad():
        expected = theirs(
            torch.tensor(ids),
            encoder_hidden_states=torch.tensor(nodes),
            encoder_attention_mask=torch.tensor(segments),
        ).logits
    ours = our_logits(*decoder_of(Checkpoint.find(str(folder))), ids, nodes, segments)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=atol)


def small_bert(**options):
    sizes = dict(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=20)
    config = transformers.BertConfig(vocab_size=50, is_decoder=True, **sizes, **options)
    return scramble(transformers.BertLMHeadModel(config))


def test_the_decoder_is_bert_with_cross_attention(tmp_path):
    assert_same_decoder(
        small_bert(add_cross_attention=True), tmp_path, [[2, 9, 4], [2, 30, 3]], 1e-5
    )


@pytest.mark.slow
def test_the_decoder_on_real_bert(tmp_path):
    original = Checkpoint.find("google-bert/bert-base-uncased")
    torch.manual_seed(0)
    theirs = transformers.BertLMHeadModel.from_pretrained(
        original.folder, is_decoder=True, add_cross_attention=True
    ).eval()
    assert_same_decoder(theirs, tmp_path, [[101, 2002, 2001, 3407], [101, 1996, 3899, 1012]], 1e-3)
    # The hub's file has older tensor names than the one just saved.
    model, saved = decoder_of(Checkpoint.find(str(tmp_path)))
    for path, tensor in jax.tree.leaves_with_path(
        bert_decoder_params(original, parameter_shapes(model))
    ):
        same = saved
        for part in path:
            same = same[part.key]
        np.testing.assert_array_equal(tensor, same)


def test_an_aligned_start_leaves_bert_as_it_was_when_nodes_are_silent(tmp_path):
    theirs, ids = small_bert(), [[2, 9, 4]]
    theirs.save_pretrained(tmp_path)
    model, params = decoder_of(Checkpoint.find(str(tmp_path)))
    aligned = align(params, None, [], np.zeros((0, 4)))
    ours = our_logits(model, aligned, ids, np.zeros((1, 1, 16), np.float32), np.ones((1, 1), int))
    np.testing.assert_allclose(ours, theirs(torch.tensor(ids)).logits.detach(), atol=1e-5)


def test_an_aligned_start_takes_a_words_features_to_its_embedding(build):
    tokenizer, rng = Checkpoint.find("@tiny-bert").tokenizer(), np.random.default_rng(0)
    ids = [n for n in range(200, 1000) if tokenizer.encode(tokenizer.decode([n])) == [n]]
    params = random_params(build(aligned_start=True)[0].model)
    embeddings = params["vocabulary"]["embedding"][ids]
    features = embeddings @ np.linalg.qr(rng.normal(size=(32, 32)))[0]
    aligned = align(params, tokenizer, [tokenizer.decode([n]) for n in ids], features)
    projection = aligned["initialiser"]["projection"]
    nodes = jax.nn.standardize(features) @ projection["kernel"] + projection["bias"]
    directions = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert ((nodes @ directions.T).argmax(1) == np.arange(len(ids))).all()


def test_the_bilstm_is_pytorchs():
    theirs, words = torch.nn.LSTM(3, 4, bidirectional=True), np.array([[[5, 2, 3], [4, 0, 0]]])
    vectors = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    weights = {name: np.split(x.numpy(), 4) for name, x in theirs.state_dict().items()}
    params = {"words": {"embedding": vectors}}
    for direction, s in (("forward", "l0"), ("backward", "l0_reverse")):
        cell = {}
        for n, gate in enumerate("ifgo"):
            bias = weights[f"bias_ih_{s}"][n] + weights[f"bias_hh_{s}"][n]
            cell[f"i{gate}"] = {"kernel": weights[f"weight_ih_{s}"][n].T}
            cell[f"h{gate}"] = {"kernel": weights[f"weight_hh_{s}"][n].T, "bias": bias}
        params[direction] = {"cell": cell}
    ours = BiLstm(FeatureConfig(3, False, 6), 8).apply({"params": params}, words)
    expected = [
        theirs(torch.tensor(vectors[row[row > 0]]))[1][0].detach().ravel() for row in words[0]
    ]
    np.testing.assert_allclose(ours[0], np.stack(expected), atol=1e-6)


def test_the_loss_is_equations_13_to_18(build):
    collator, examples, _ = build()
    params, endings, sentiments, clues = random_params(collator.model), [], [], []

    @jax.jit
    def forward(batch):
        model = collator.model.bind({"params": params})
        return model(batch["inputs"], batch["target"].tokens), model.read_graph(batch["inputs"])

    def head(name, x):
        return x @ params[name]["kernel"] + params[name]["bias"]

    widths = dict(target=16, sentence=8, word=16, knowledge=4, edges=80)
    for example in examples:
        batch = collator.collate(Split.of([example]), np.array([[0]]), widths)
        logits, nodes = jax.device_get(forward(look_up(batch, collator.table)))
        ids = example["target"][1:]
        endings.append(-log_softmax(logits[0], axis=-1)[np.arange(len(ids)), ids].sum())
        sentences, words = (nodes[k].states[0, : len(example[k])] for k in ("sentence", "word"))
        sentiments.append(
            -log_softmax(head("sentiment_head", sentences.sum(0)))[example["sentiment"][0]]
        )
        clues.extend(np.logaddexp(0, head("clue_head", words)[:, 0] * (1 - 2 * example["clues"])))
    terms = terms_of(collator.model, params, batch_of(collator, examples, 2, 3))
    means = [np.mean(losses) for losses in (sentiments, clues, endings)]
    np.testing.assert_allclose(
        [terms[n].mean for n in ("sentiment", "clue", "ending")], means, rtol=1e-4
    )
    assert combine(terms, collator.model.loss_weights(LAST_STEP)) == pytest.approx(
        np.dot([0.1, 0.1, 0.8], means), rel=1e-4
    )
    assert [example["sentiment"][0] for example in examples] == [0, 2, 1, 2, 0]


def test_padding_and_the_other_stories_change_neither_loss_nor_gradient(build):
    collator, examples, _ = build("hybrid", graph_layers=2)
    params = random_params(collator.model)
    expected = gradient_of(collator.model, params, batch_of(collator, examples, 5, 1))
    assert_trees_close(
        gradient_of(collator.model, params, batch_of(collator, examples[::-1], 1, 6, spare=8)),
        expected,
    )
    assert_trees_close(
        gradient_of(collator.model, params, batch_of(collator, examples, 4, 2), 2), expected
    )


ALL_NODES = "global sentence word knowledge"


@pytest.mark.parametrize(
    ("variant", "node_types", "parts"),
    [
        ("", ALL_NODES, "head sentiment_head clue_head"),
        ("no_global", "sentence word knowledge", "head sentiment_head clue_head"),
        ("no_knowledge", "global sentence word", "head sentiment_head clue_head"),
        ("no_word", "global sentence knowledge", "head sentiment_head"),
        ("lstm", ALL_NODES, "head sentiment_head clue_head"),
        ("no_multitask", ALL_NODES, "head"),
        ("no_sentiment", ALL_NODES, "head clue_head"),
        ("no_clue", ALL_NODES, "head sentiment_head"),
        ("hybrid", ALL_NODES, "encoder node_scale sentiment_head clue_head"),
        ("bart", "", "encoder"),
    ],
)
def test_each_variant_has_its_parts_and_every_parameter_gets_a_gradient(
    build, variant, node_types, parts
):
    collator, examples, start = build(variant)
    batch = batch_of(collator, examples, 2, 3)
    graphs = batch["inputs"].get("graphs")
    assert sorted(graphs.segments if graphs else ()) == sorted(node_types.split())
    grads, _ = gradient_of(collator.model, random_params(collator.model), batch)
    assert grads.keys() - {"vocabulary", "decoder", "initialiser", "hgt"} == set(parts.split())
    assert without_gradient(grads) == []
    if variant in ("lstm", "hybrid"):
        assert jax.tree.map(np.shape, start()) == jax.tree.map(np.shape, grads)


def test_bfloat16_follows_float32_with_a_story_that_is_one_isolated_node(build):
    collator, examples, _ = build("no_global")
    assert len(examples[1]["edges"]) == 0
    params, batch = random_params(collator.model), batch_of(collator, examples, 6, 1)
    grads, terms = gradient_of(collator.model.clone(dtype=jnp.bfloat16), params, batch)
    expected = terms_of(collator.model, params, batch)["ending"].mean
    assert terms["ending"].mean == pytest.approx(float(expected), rel=0.01)
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(grads))
