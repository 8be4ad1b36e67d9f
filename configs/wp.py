"""EtriCA on WritingPrompts. Settings and variants are those of roc.py, but for these."""

import runpy
from pathlib import Path

from ml_collections import ConfigDict

ROC = runpy.run_path(str(Path(__file__).with_name("roc.py")))


def get_config() -> ConfigDict:
    config = ROC["get_config"]()
    config.data.corpus = "wp"
    config.data.form = "lower"  # The paper masks names in ROCStories only.
    config.data.max_sentences = 11  # The first is the context.
    config.data.max_tokens = 448  # Ours: a few stories run on for pages without a full stop.
    config.train.accumulation = 4  # Stories are four times as long as in ROCStories.
    config.decoding.max_new_tokens = 448
    return config


VARIANTS = {
    **ROC["VARIANTS"],
    "tiny": ROC["VARIANTS"]["tiny"] | {"train.accumulation": 1},
    "demo": ROC["VARIANTS"]["demo"] | {"train.accumulation": 1},
    "cpu": ROC["VARIANTS"]["cpu"]
    | {
        "data.train_limit": 1200,
        "data.eval_limit": 48,
        "train.batch_size": 8,
        "train.accumulation": 1,
        "train.shapes": 2,
    },
}
COMBINATIONS = ROC["COMBINATIONS"]
