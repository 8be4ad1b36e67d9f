"""EtriCA's two stages of training (appendix A.1): BART first, then two encoders."""

from dataclasses import replace

from ml_collections import ConfigDict

from common.errors import require, require_choice
from common.nn.params import Params, initialise
from common.training.task import Stage
from common.weights.bart import bart_params, resize_vocabulary
from common.weights.checkpoint import Checkpoint
from etrica_jax.task import EtricaTask


def plan_stages(config: ConfigDict, task: EtricaTask, checkpoint: Checkpoint) -> list[Stage]:
    """A model with one encoder has nothing to hand over, and trains in one stage."""
    model, share, inherit = task.model, config.stages.bart_share, config.stages.inherit
    require(0 <= share < 1, f"stages.bart_share is {share}; it must be from 0 to under 1")
    require_choice("stages.inherit", inherit, ("all", "event_encoder"))

    def pretrained() -> Params:
        known, size = len(checkpoint.tokenizer()), model.config.bart.vocab_size
        return resize_vocabulary(bart_params(checkpoint), known, size, config.seed)

    def hand_over(tuned: Params | None) -> Params:
        base = tuned if tuned and inherit == "all" else pretrained()
        return initialise(model, config.seed, {**base, "event_encoder": (tuned or base)["encoder"]})

    bart_config = replace(model.config, inputs="joined", sentence_weight=0.0)
    if model.config.inputs != "separate":
        return [Stage("bart" if model.config == bart_config else "etrica", 1.0, task, hand_over)]
    bart_task = replace(task, model=model.clone(config=bart_config))
    return [
        Stage("bart", share, bart_task, lambda _: pretrained()),
        Stage("etrica", 1 - share, task, hand_over),
    ]
