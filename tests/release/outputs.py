"""What is asked of a stored model or run, through the public API alone."""

import etrica_jax.evaluate
import etrica_jax.train
import shgn_jax.evaluate
import shgn_jax.train
from tests.support import journal

PACKAGES = {"etrica": etrica_jax, "shgn": shgn_jax}
CONFIGS = {"etrica": "configs/roc.py:tiny", "shgn": "configs/shgn_roc.py:tiny"}
CONTEXTS = {
    "etrica": "Tom lost his dog.",
    "shgn": "Tom baked a cake. The oven was hot. He forgot the timer. Smoke filled the kitchen.",
}


# The variants that have an architecture, or a way of writing, of their own.
VARIANTS = {
    "etrica": "hint gpt2 plan_and_write planner".split(),
    "shgn": "hybrid seq2seq transformer hlstm ie_msa t_cvae plan_and_write mgcn_dp".split(),
}


def sources(kind, folder):
    shared = {"data.path": folder / "stories", "data.sentence_encoder": folder / "bert"}
    if kind == "etrica":
        return shared | {"model.pretrained": folder / "bart"}
    return shared | {"model.bert": folder / "bert", "data.conceptnet": folder / "triples.tsv"}


def train(kind, settings, run, variant="", **options):
    package = PACKAGES[kind]
    config = package.load_config(f"{CONFIGS[kind]},{variant}", settings)
    return package.train.train(config, run, **options)


def evaluate(kind, model, folder, **options):
    options |= {"tokenizer": str(folder / "bart")} if kind == "etrica" else {}
    return PACKAGES[kind].evaluate.evaluate(model, "val", data=folder / "stories", **options)


def losses(run):
    return [line.get("loss", line.get("val_loss")) for line in journal(run)]


def written(kind, model):
    """EtriCA plans and samples; SHGN searches with beams."""
    return PACKAGES[kind].load(model).generate(CONTEXTS[kind])


def likelihood(kind, model):
    (nats,) = PACKAGES[kind].load(model).log_likelihoods([CONTEXTS[kind]], ["He called his mom."])
    return nats
