"""Our two models at the benchmark's sizes, with the settings of the default configs."""

from dataclasses import replace
from typing import Any

import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from benchmarks.work import END, GRAPH_HEADS, PAD, SENTENCES, SEPARATOR, START, Work
from common.base.config import load_config
from common.base.runtime import compute_dtype
from common.nn.decoding import SpecialTokens
from common.nn.params import Params, parameter_shapes
from common.weights.bart import bart_config
from common.weights.bert import bert_stack
from common.weights.checkpoint import Checkpoint
from etrica_jax.models.etrica import Etrica, EtricaConfig
from etrica_jax.task import EtricaTask
from shgn_jax.graphs.schema import NODE_TYPES
from shgn_jax.models.initialiser import FeatureConfig
from shgn_jax.models.shgn import GraphConfig, Shgn, ShgnConfig
from shgn_jax.task import ShgnTask


def default_config(model: str, variant: str = "") -> ConfigDict:
    return load_config(f"configs/{'roc' if model == 'etrica' else 'shgn_roc'}.py:{variant}")


def make_task(work: Work, model: str, variant: str = "", precision: str = "auto") -> Any:
    """SHGN's graph layer has PyTorch Geometric's form, as the peer's has."""
    options, dtype = default_config(model, variant).model.to_dict(), compute_dtype(precision)
    dropout = options.pop("dropout")
    if model == "etrica":
        bart = bart_config(Checkpoint("bart", work.folder / "bart"))
        del options["pretrained"]
        etrica = Etrica(EtricaConfig(bart.adapted(bart.vocab_size, dropout), **options), dtype)
        return EtricaTask(etrica, SpecialTokens((END, START), END, PAD, (SEPARATOR,)), SENTENCES)
    decoder = replace(bert_stack(Checkpoint("bert", work.folder / "bert")), dropout=dropout)
    graph = GraphConfig(NODE_TYPES, FeatureConfig(decoder.width, False), 1, GRAPH_HEADS, "pyg")
    weights = options["sentiment_weight"], options["clue_weight"]
    shgn = Shgn(ShgnConfig(work.sizes["bert"]["vocab_size"], decoder, None, graph, *weights), dtype)
    return ShgnTask(shgn, SpecialTokens((START,), END, PAD), work.node_features())


def read_params(work: Work, model: str, task: Any) -> Params:
    tensors = safetensors.numpy.load_file(work.folder / f"{model}.safetensors")
    wanted = flatten_dict(parameter_shapes(task.model), sep="/")
    return unflatten_dict({path: tensors[path] for path in wanted}, sep="/")
