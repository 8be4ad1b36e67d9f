"""Fine-tunes bart-base for a few minutes, and prints what it writes.

python -m examples.quickstart [etrica | shgn]
"""

import logging
from pathlib import Path
from typing import Any

import etrica_jax
import etrica_jax.train
import shgn_jax
import shgn_jax.train
from common import bundled
from common.base import cli
from common.base.errors import UserError
from common.data import roc
from common.text.readers import read_stories

log = logging.getLogger("storygen")

# As much as two cores manage in three minutes. With the rest frozen, the decoder sees more stories.
BUDGET = {"data.eval_limit": 8, "model.dropout": 0.0, "train.keep_checkpoints": False}
ETRICA = BUDGET | {
    "data.train_limit": 560,
    "stages.bart_share": 0.0,
    "train.freeze": "vocabulary,encoder,event_encoder",
    "decoding.do_sample": False,  # So young a model's samples wander.
    "decoding.no_repeat_ngram_size": 3,
}
SHGN = BUDGET | {
    "data.train_limit": 1440,
    "train.learning_rate": 1e-4,
    "train.warmup_steps": 3,
    "train.freeze": "vocabulary,encoder",
}
PLANS = {
    "Tom lost his dog.": "searched park | heard bark | found dog | was happy",
    "Ann missed her train.": "called boss | took bus | arrived late | bought clock",
}
OPENINGS = "Sam was nervous about his job interview.", "Maria wanted to learn to play the guitar."


def stories(run: Path) -> dict[str, Any]:
    """Returns the settings for ROCStories if they can be had, and else for the bundled sample."""
    settings = run / "config.json"  # A run that began on the sample stays with it.
    if not (settings.exists() and '"@sample"' in settings.read_text(encoding="utf-8")):
        try:
            roc.shgn_split()
            return {"data.path": None, "train.epochs": 1.0}
        except UserError:
            log.warning("ROCStories could not be downloaded.")
    log.warning("This run learns from the bundled sample, which is small and model-written.")
    return {"data.path": "@sample", "train.epochs": 3.0}


def show(**lines: str) -> None:
    print("", *(f"{name + ':':9}{text}" for name, text in lines.items()), sep="\n", flush=True)


def write_stories(run: Path) -> None:
    # In the natural form, BART need not first learn to read masks and lower case.
    config = etrica_jax.load_config("configs/roc.py:planner,natural,demo", ETRICA | stories(run))
    writer = etrica_jax.load(etrica_jax.train.train(config, run))
    planned = {first: " | ".join(writer.plan(first, 4)) for first in OPENINGS}
    plans = PLANS | planned
    texts = writer.generate_many(list(plans), list(plans.values()), sentences=4)
    for (first, plan), text in zip(plans.items(), texts, strict=True):
        show(Given=first, **{"Planned" if first in planned else "Events": plan}, Written=text)


def write_endings(run: Path) -> None:
    log.info("Concepts come from the bundled sample, as ConceptNet takes long to fetch and index.")
    config = shgn_jax.load_config("configs/shgn_roc.py:hybrid,demo", SHGN | stories(run))
    writer = shgn_jax.load(shgn_jax.train.train(config, run))
    contexts = [x.sentences[:-1] for x in read_stories(bundled.resolve("@sample/test.tsv"))[:4]]
    for context, ending in zip(contexts, writer.generate_many(contexts), strict=True):
        show(Given=" ".join(context), Written=ending)


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    parser.add_argument("task", nargs="?", default="etrica", choices=["etrica", "shgn"])
    task = parser.parse_args(argv).task
    run = Path(f"runs/{task}-quickstart")
    (write_stories if task == "etrica" else write_endings)(run)
    log.info("\nThis model has trained for minutes. The README shows what hours give.")
    log.info("Try your own: .venv/bin/python -m %s_jax.generate --model %s --help", task, run)


if __name__ == "__main__":
    cli.run(main)
