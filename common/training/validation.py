"""A task's loss over a whole split, without dropout."""

import functools

import jax
import numpy as np
from tqdm.auto import tqdm

from common.data.loader import Batch, Loader
from common.nn.losses import Terms, combine
from common.nn.params import Params
from common.training.task import Task


@functools.partial(jax.jit, static_argnums=0)
def _terms(task: Task, params: Params, batch: Batch) -> Terms:
    return task.terms(params, batch, None)


def validate(
    task: Task, params: Params, loader: Loader, rows: jax.sharding.Sharding | None = None
) -> dict[str, float]:
    """The loss, each term's mean and the perplexity. Sums are divided once, at the end."""
    batches = tqdm(loader.iterate(), "Scoring", len(loader), leave=False, delay=2)
    parts = [_terms(task, params, jax.device_put(loaded.batch, rows)) for loaded in batches]
    terms = jax.tree.map(lambda *xs: np.sum(xs, dtype=np.float64), *jax.device_get(parts))
    means = {name: float(term.mean) for name, term in terms.items()}
    loss, ppl = combine(terms, task.coefficients), np.exp(means["words"])
    return {"loss": float(loss), "ppl": float(ppl), **means}
