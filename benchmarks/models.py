"""Our two models at the benchmark's sizes, with the settings of the default configs."""

from dataclasses import fields, replace

import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from benchmarks.work import END, GRAPH_HEADS, PAD, SEPARATOR, START, Work
from common.base.config import load_config
from common.base.runtime import compute_dtype
from common.data.features import Collator
from common.nn.decoding import SpecialTokens
from common.nn.model import Model
from common.nn.params import Params, parameter_shapes
from common.weights.bart import bart_config
from common.weights.bert import bert_stack
from common.weights.checkpoint import Checkpoint
from etrica_jax.models.etrica import Etrica, EtricaConfig
from shgn_jax.graphs.schema import NODE_TYPES
from shgn_jax.models.initialiser import FeatureConfig
from shgn_jax.models.shgn import GraphConfig, Shgn, ShgnConfig


def default_config(model: str, variant: str = "") -> ConfigDict:
    return load_config(f"configs/{'roc' if model == 'etrica' else 'shgn_roc'}.py:{variant}")


def make_collator(work: Work, model: str, variant: str = "", precision: str = "auto") -> Collator:
    """Returns the model's collator. SHGN's graph layer has the form of PyTorch Geometric's."""
    options, dtype = default_config(model, variant).model.to_dict(), compute_dtype(precision)
    dropout = options["dropout"]
    if model == "etrica":
        bart = bart_config(Checkpoint("bart", work.folder / "bart"))
        own = {field.name: options[field.name] for field in fields(EtricaConfig)[1:]}
        etrica = Etrica(EtricaConfig(bart.adapted(bart.vocab_size, dropout), **own), dtype)
        return Collator(etrica, SpecialTokens((END, START), END, PAD, (SEPARATOR,)))
    decoder = replace(bert_stack(Checkpoint("bert", work.folder / "bert")), dropout=dropout)
    graph = GraphConfig(NODE_TYPES, FeatureConfig(decoder.width, False), 1, GRAPH_HEADS, "pyg")
    weights = options["sentiment_weight"], options["clue_weight"]
    shgn = Shgn(ShgnConfig(work.sizes["bert"]["vocab_size"], decoder, None, graph, *weights), dtype)
    return Collator(shgn, SpecialTokens((START,), END, PAD), work.node_features())


def read_params(work: Work, model: str, network: Model) -> Params:
    tensors = safetensors.numpy.load_file(work.folder / f"{model}.safetensors")
    wanted = flatten_dict(parameter_shapes(network), sep="/")
    return unflatten_dict({path: tensors[path] for path in wanted}, sep="/")
