"""Reads the PyTorch checkpoints that the paper's authors published."""

import logging
import os
from pathlib import Path
from typing import Any

from etils import epath

from common.base.errors import UserError, require
from common.base.runtime import inference_dtype, use_compilation_cache
from common.base.sharding import Placement
from common.nn.decoding import Decoding
from common.nn.params import Params, parameter_shapes
from common.text.forms import TextForm
from common.text.tokenizer import Tokenizer
from common.weights.bart import bart_config, convert_stacks
from common.weights.checkpoint import Checkpoint
from common.weights.export import require_finite_weights
from etrica_jax.data.codec import Notation, StoryCodec
from etrica_jax.data.trimming import Trimming
from etrica_jax.models.etrica import Etrica, EtricaConfig
from etrica_jax.planning.event_graph import EVENT_GRAPH

log = logging.getLogger("storygen")

# Their old tokenizer strips the spaces around special tokens, and their extractor brackets.
_NOTATION = Notation(separators=("<mask>", "<s>"), leading_space=False, bare_masks=True)
_STACKS = {
    "encoder": "encoder",
    "event_encoder": "event_encoder",
    "fusion_decoder": "event_cross_attn",
    "decoder": "decoder",
}
_FUSION_SCALE = "model.residual_factor"
# For each corpus: the form of its text, the most tokens to write, and how its stories are cut.
_CORPORA = {"roc": ("masked", 100, Trimming()), "wp": ("lower", 448, Trimming(11, 448))}


def find(path: str | os.PathLike[str]) -> Path | None:
    """Returns the checkpoint's folder, if `path` is one or is what their archive unpacks to."""
    root = Path(path).expanduser()
    return next((x for x in (root, root / "best_tfmr") if (x / "pytorch_model.bin").exists()), None)


def read(
    folder: Path, precision: str = "auto"
) -> tuple[Etrica, Params, StoryCodec, Decoding, dict[str, Any]]:
    """Returns a writer's model, parameters, codec, decoding settings and record of its data."""
    use_compilation_cache()
    checkpoint = Checkpoint.find(str(folder.absolute()))
    bart, tensors = bart_config(checkpoint), checkpoint.tensors()
    scale = tensors.pop(_FUSION_SCALE, None)
    if scale is None or scale.size != 1:
        raise UserError(f"{folder}: not a checkpoint of EtriCA, which has one {_FUSION_SCALE}")
    settings = EtricaConfig(bart, "separate", "decoder", float(scale.item()), 0.0, 0.0)
    model = Etrica(settings, inference_dtype(precision))
    params = convert_stacks(checkpoint.name, tensors, bart, parameter_shapes(model), _STACKS)
    require_finite_weights(folder, tensors)

    corpus, tokenizer = _corpus(folder), _tokenizer(checkpoint, bart.vocab_size)
    (form, max_new_tokens, trimming), file = _CORPORA[corpus], epath.Path(folder / EVENT_GRAPH)
    graph = file if file.exists() else None
    codec = StoryCodec(tokenizer, TextForm(form), model.max_tokens, _NOTATION, trimming, graph)
    decoding = Decoding(max_new_tokens, do_sample=True, top_p=0.9)
    return model, Placement().replicate(params), codec, decoding, {"corpus": corpus, "path": None}


def _corpus(folder: Path) -> str:
    """Returns the corpus that the folder's name tells, as their files name none."""
    names = "/".join(folder.resolve().parts[-2:])
    if "writing-prompts" in names:
        return "wp"
    if "roc" not in names:
        log.warning("%s is read as a model of ROCStories: its name lacks writing-prompts", folder)
    return "roc"


def _tokenizer(checkpoint: Checkpoint, vocab_size: int) -> Tokenizer:
    file = checkpoint.folder / "added_tokens.json"
    added = checkpoint.json(file.name) if file.exists() else {}
    is_table = isinstance(added, dict) and all(isinstance(x, int) for x in added.values())
    require(is_table, f"{file}: expected an id for each token")
    in_order = sorted(added, key=added.__getitem__) or StoryCodec.added_tokens
    tokenizer = checkpoint.tokenizer().with_special_tokens(["<mask>", *in_order])
    for token, number in added.items():
        require(tokenizer.id_of(token) == number, f"{file}: {token} cannot have the id {number}")
    require(
        len(tokenizer) <= vocab_size,
        f"{checkpoint.name}: its vocabulary of {vocab_size} has no room for the event tokens",
    )
    return tokenizer
