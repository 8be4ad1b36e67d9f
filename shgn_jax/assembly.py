"""The model that a config describes, and the parameters that it starts from."""

import json
from dataclasses import replace

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from common.base.runtime import compute_dtype
from common.data.prepared import Prepared
from common.nn.decoding import Decoding
from common.nn.params import Params, initialise, parameter_shapes
from common.text.forms import TextForm
from common.text.tokenizer import Tokenizer
from common.training.run import Assembly
from common.training.task import Stage
from common.weights.bart import bart_config, bart_params
from common.weights.bert import bert_decoder_params, bert_stack
from shgn_jax.data.graph_reader import GraphReader
from shgn_jax.data.node_features import FIRST_WORD
from shgn_jax.data.preparation import (
    GLOVE,
    TABLE,
    TEXTS,
    find_backbone,
    make_codec,
    prepare,
    require_own_config,
)
from shgn_jax.graphs.schema import GraphSettings
from shgn_jax.models.alignment import align
from shgn_jax.models.initialiser import FeatureConfig
from shgn_jax.models.shgn import GraphConfig, Shgn, ShgnConfig
from shgn_jax.task import ShgnTask
from shgn_jax.writer import EndingWriter

_INTRODUCTION = """# SHGN

Writes a story's ending from a graph of its sentences, words and concepts (Wang et al. 2022), in the
variant that the settings below give. It was trained with storygen-jax, which runs it:

```python
import shgn_jax

writer = shgn_jax.load("FOLDER_OR_HUB_NAME")
print(writer.generate("Tom lost his dog. He looked all day. He heard a bark. He opened the door."))
```

A `conceptnet` folder indexes the triples that the settings name. ConceptNet (Speer et al. 2017) is
under CC BY-SA 4.0.
"""


def assemble(config: ConfigDict) -> Assembly:
    unsized, codec = make_model(config), make_codec(config, TextForm(config.data.form))
    codec.special.require_room(config.decoding.max_new_tokens, codec.max_tokens)
    prepared = prepare(config)
    codec = replace(codec, form=TextForm(config.data.form, prepared.casing))
    model = fit_to_features(unsized, config, prepared)
    task = ShgnTask(model, codec.special, feature_table(config, prepared))

    def start(_: Params | None) -> Params:
        return initial_params(config, model, codec.tokenizer, prepared)

    def export(params: Params, decoding: Decoding, folder: epath.Path) -> None:
        reader = GraphReader.load(epath.Path(prepared.folder)) if model.config.graph else None
        EndingWriter(model, params, codec, reader, decoding, prepared.record).save(folder)

    return Assembly([Stage("shgn", 1.0, task, start)], prepared, export, _INTRODUCTION)


def make_model(config: ConfigDict) -> Shgn:
    """Needs no data, so a wrong setting is found before any is prepared.

    The size of the node features is not known yet; `fit_to_features` fills it in.
    """
    require_own_config(config)
    options, checkpoint = config.model, find_backbone(config)
    vocab_size = checkpoint.json()["vocab_size"]
    if options.backbone == "bart":
        bart = bart_config(checkpoint).adapted(vocab_size, options.dropout)
        encoder, decoder = bart.encoder, bart.decoder
    else:
        encoder, decoder = None, replace(bert_stack(checkpoint), dropout=options.dropout)
    graph = None
    if options.use_graph:
        graph = GraphConfig(
            GraphSettings(**config.graph).node_types,
            FeatureConfig(decoder.width, projected=False),
            options.graph_layers,
            options.graph_heads,
            options.graph_form,
        )
    weights = options.sentiment_weight, options.clue_weight
    model_config = ShgnConfig(vocab_size, decoder, encoder, graph, *weights)
    return Shgn(model_config, compute_dtype(config.train.precision))


def fit_to_features(model: Shgn, config: ConfigDict, prepared: Prepared) -> Shgn:
    if model.config.graph is None:
        return model
    if config.data.node_features == "lstm":
        words, width = np.load(prepared.folder / GLOVE, mmap_mode="r").shape
        features = FeatureConfig(width, projected=False, lstm_vocabulary=FIRST_WORD + words)
    else:
        width = feature_table(config, prepared).shape[1]
        features = FeatureConfig(width, width != model.config.decoder.width or _is_aligned(config))
    graph = replace(model.config.graph, features=features)
    return model.clone(config=replace(model.config, graph=graph))


def feature_table(config: ConfigDict, prepared: Prepared) -> np.ndarray:
    return (
        np.load(prepared.folder / TABLE, mmap_mode="r") if config.model.use_graph else np.zeros(0)
    )


def initial_params(
    config: ConfigDict, model: Shgn, tokenizer: Tokenizer, prepared: Prepared
) -> Params:
    checkpoint, graph = find_backbone(config), model.config.graph
    if model.config.text_encoder:
        given = bart_params(checkpoint)
    else:
        given = bert_decoder_params(checkpoint, parameter_shapes(model))
    if graph and graph.features.lstm_vocabulary:
        vectors = np.pad(np.load(prepared.folder / GLOVE), [(FIRST_WORD, 0), (0, 0)])
        given["initialiser"] = {"lstm": {"words": {"embedding": vectors}}}
    params = initialise(model, config.seed, given)
    if _is_aligned(config):
        texts = json.loads((prepared.folder / TEXTS).read_text())
        params = align(params, tokenizer, texts, feature_table(config, prepared))
    return params


def _is_aligned(config: ConfigDict) -> bool:
    """Only BERT has new cross-attention, and only a frozen encoder has features to align."""
    applies = config.model.backbone == "bert" and config.data.node_features == "sentence_encoder"
    return config.model.aligned_start and applies
