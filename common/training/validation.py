"""A model's loss over a whole split, without dropout."""

import jax
import numpy as np
from tqdm.auto import tqdm

from common.base.compiling import program
from common.base.sharding import Placement
from common.data.batches import Batches
from common.data.rows import look_up
from common.nn.losses import Terms, combine
from common.nn.model import LAST_STEP, Batch, Model, loss_terms
from common.nn.params import Params
from common.nn.products import true_float32

Suffixes = str | tuple[str, ...]


def validate(
    model: Model, params: Params, batches: Batches, table: jax.Array | None = None
) -> dict[str, float]:
    """Returns the loss, each term's mean and the perplexity. Sums are divided once, at the end."""
    terms = summed_terms(model, params, batches, table=table)
    means = {name: float(term.mean) for name, term in terms.items()}
    loss, ppl = combine(terms, model.loss_weights(LAST_STEP)), np.exp(means["words"])
    return {"loss": float(loss), "ppl": float(ppl), **means}


def summed_terms(
    model: Model,
    params: Params,
    batches: Batches,
    suffix: Suffixes = "",
    table: jax.Array | None = None,
) -> Terms:
    """Returns the terms whose names end in `suffix`. The others are never computed."""
    placement, parts = Placement(), []
    for packed in tqdm(batches, "Scoring", leave=False, delay=2):
        parts.append(_terms(model, suffix, params, placement.split_rows(packed.batch), table))
        jax.block_until_ready(parts[-2:-1])  # One batch ahead of the devices, and no more.
    return jax.tree.map(lambda *xs: np.sum(xs, dtype=np.float64), *jax.device_get(parts))


@program(0, 1)
@true_float32
def _terms(
    model: Model, suffix: Suffixes, params: Params, batch: Batch, table: jax.Array | None
) -> Terms:
    terms = loss_terms(model, params, look_up(batch, table))
    return {name: term for name, term in terms.items() if name.endswith(suffix)}
