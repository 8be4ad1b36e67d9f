"""The model that a config describes, and the stages that train it."""

import math
from dataclasses import replace

from etils import epath
from ml_collections import ConfigDict

from common.base.errors import require, require_choice
from common.base.runtime import compute_dtype
from common.nn.decoding import Decoding
from common.nn.params import Params, initialise
from common.training.run import Assembly
from common.training.task import Stage
from common.weights.bart import bart_config, bart_params, resize_vocabulary
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS
from etrica_jax.event_graph import EVENT_GRAPH
from etrica_jax.model import Etrica, EtricaConfig
from etrica_jax.preparation import make_codec, make_form, make_trimming, prepare, require_own_config
from etrica_jax.task import EtricaTask
from etrica_jax.writer import StoryWriter

_INTRODUCTION = """# EtriCA

Writes a story from its first sentence and a plan of events (Tang et al. 2022), in the variant that
the settings below give. It was trained with storygen-jax, which runs it:

```python
import etrica_jax

writer = etrica_jax.load("FOLDER_OR_HUB_NAME")
print(writer.generate("Tom lost his dog.", ["searched park", "heard bark", "found dog"]))
```

`event_graph.json`, for planning, holds each training story's events and the stems of its words.
"""


def assemble(config: ConfigDict) -> Assembly:
    model, checkpoint = make_model(config), Checkpoint.find(config.model.pretrained)
    codec = make_codec(config, make_form(config))
    codec.special.require_room(config.decoding.max_new_tokens, codec.max_tokens)
    prepared = prepare(config)
    codec = replace(codec, form=replace(codec.form, casing=prepared.casing))
    pairs = max(prepared.split(name).lengths["similarities"].max() for name in ("train", "val"))
    task = EtricaTask(model, codec.special, max_sentences=math.isqrt(pairs))

    def export(params: Params, decoding: Decoding, folder: epath.Path) -> None:
        trimming, graph = make_trimming(config), epath.Path(prepared.folder / EVENT_GRAPH)
        StoryWriter(model, params, codec, decoding, prepared.record, trimming, graph).save(folder)

    return Assembly(plan_stages(config, task, checkpoint), prepared, export, _INTRODUCTION)


def make_model(config: ConfigDict) -> Etrica:
    """Needs no data, so a wrong setting is found before any is prepared."""
    require_own_config(config)
    share = config.stages.bart_share
    require(0 <= share < 1, f"stages.bart_share is {share}; it must be from 0 to under 1")
    require_choice("stages.inherit", config.stages.inherit, ("all", "event_encoder"))
    options = config.model.to_dict()
    checkpoint, dropout = Checkpoint.find(options.pop("pretrained")), options.pop("dropout")
    vocab_size = len(checkpoint.tokenizer().with_special_tokens(ADDED_TOKENS))
    bart = bart_config(checkpoint).adapted(vocab_size, dropout)
    return Etrica(EtricaConfig(bart, **options), compute_dtype(config.train.precision))


def plan_stages(config: ConfigDict, task: EtricaTask, checkpoint: Checkpoint) -> list[Stage]:
    """BART first, then two encoders (appendix A.1). A model with one encoder has one stage."""
    model, share, inherit = task.model, config.stages.bart_share, config.stages.inherit

    def pretrained() -> Params:
        known, size = len(checkpoint.tokenizer()), model.config.bart.vocab_size
        return resize_vocabulary(bart_params(checkpoint), known, size, config.seed)

    def hand_over(tuned: Params | None) -> Params:
        base = tuned if tuned and inherit == "all" else pretrained()
        copies = {"event_encoder": (tuned or base)["encoder"], "fusion_decoder": base["decoder"]}
        return initialise(model, config.seed, base | copies)

    bart_config = model.config.as_plain_bart()
    if model.config.inputs != "separate":
        name = "hint" if model.config.order_weight else "etrica"
        return [Stage("bart" if model.config == bart_config else name, 1.0, task, hand_over)]
    bart_task = replace(task, model=model.clone(config=bart_config))
    return [
        Stage("bart", share, bart_task, lambda _: pretrained()),
        Stage("etrica", 1 - share, task, hand_over),
    ]
