"""Gives our models the random weights of the PyTorch ones, so that their losses compare."""

from typing import Any

import numpy as np
import safetensors.numpy
import transformers
from flax.traverse_util import flatten_dict

from benchmarks.models import make_collator
from benchmarks.peers.models import RELATIONS, build
from benchmarks.work import Work
from common.nn.params import Params, parameter_shapes
from common.weights.bart import bart_config, convert_bart
from common.weights.bert import bert_decoder_params
from common.weights.checkpoint import Checkpoint
from shgn_jax.graphs.schema import NODE_TYPES, edge_name


def write_weights(work: Work, model: str) -> None:
    transformers.logging.disable_progress_bar()
    theirs = build(work, model).requires_grad_(False)
    params = (_etrica if model == "etrica" else _shgn)(work, theirs)
    tensors = {path: np.asarray(x, order="C") for path, x in flatten_dict(params, sep="/").items()}
    safetensors.numpy.save_file(tensors, work.folder / f"{model}.safetensors")


def hgt_params(layer: Any) -> Params:
    """From PyTorch Geometric's `HGTConv`."""
    weights, params = _arrays(layer), dict[str, Any]()
    for kind in NODE_TYPES:
        kernels = np.split(weights[f"kqv_lin.lins.{kind}.weight"].T, 3, axis=1)
        biases = np.split(weights[f"kqv_lin.lins.{kind}.bias"], 3)
        for role, kernel, bias in zip(("key", "query", "value"), kernels, biases, strict=True):
            params[f"{role}_{kind}"] = {"kernel": kernel, "bias": bias}
        params[f"output_{kind}"] = _dense(layer.out_lin.lins[kind])
        params[f"skip_{kind}"] = weights[f"skip.{kind}"][0]
    for number, (source, _, target) in enumerate(RELATIONS):
        name = edge_name(source, target)
        params[f"attention_{name}"] = weights["k_rel.weight"][number :: len(RELATIONS)]
        params[f"message_{name}"] = weights["v_rel.weight"][number :: len(RELATIONS)]
        params[f"prior_{name}"] = weights[f"p_rel.{source}__to__{target}"][0]
    return params


def _etrica(work: Work, theirs: Any) -> Params:
    theirs.bart.save_pretrained(work.folder / "bart")
    config, bart = bart_config(Checkpoint("bart", work.folder / "bart")), _arrays(theirs.bart)
    events = {f"model.encoder.{name}": x for name, x in _arrays(theirs.event_encoder).items()}
    kernels = *theirs.fusion.in_proj_weight.chunk(3), theirs.fusion.out_proj.weight
    fusion = zip(("query", "key", "value", "output"), kernels, strict=True)
    return {
        **convert_bart("bart", bart, config),
        "event_encoder": convert_bart("events", bart | events, config)["encoder"],
        "fusion": {"attention": {name: {"kernel": x.numpy().T} for name, x in fusion}},
        "similarity": {"kernel": theirs.similarity.numpy()},
    }


def _shgn(work: Work, theirs: Any) -> Params:
    theirs.bert.save_pretrained(work.folder / "bert")
    shapes = parameter_shapes(make_collator(work, "shgn").model)
    return {
        **bert_decoder_params(Checkpoint("bert", work.folder / "bert"), shapes),
        "initialiser": {"global": theirs.global_node.numpy()},
        "hgt": {"layers_0": hgt_params(theirs.hgt), "final": _dense(theirs.final)},
        "sentiment_head": _dense(theirs.sentiment_head),
        "clue_head": _dense(theirs.clue_head),
    }


def _arrays(module: Any) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def _dense(linear: Any) -> Params:
    return {"kernel": linear.weight.detach().numpy().T, "bias": linear.bias.detach().numpy()}
