"""Our own training and decoding, through the code that the commands run, on one device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.models import default_config, make_collator, read_params
from benchmarks.turns import Ready
from benchmarks.work import (
    CHECKED_STORIES,
    END,
    Example,
    Work,
    positions,
    require_lengths,
    shortened,
    typical,
)
from common.base.runtime import compute_dtype
from common.base.sharding import Placement
from common.data.batches import Batches, batches_of
from common.data.examples import Lengths, Split
from common.data.features import Feature
from common.data.packing import Grid
from common.data.rows import Rows
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.nn.decoding import Decoding
from common.nn.model import Batch, Model
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from common.training.validation import validate


def describe_device() -> dict[str, str]:
    device = jax.devices()[0]
    return {"platform": device.platform, "kind": device.device_kind}


def train(work: Work, model: str) -> Ready:
    collator, exact = make_collator(work, model), make_collator(work, model, precision="float32")
    stories, params = (
        work.stories(model, work.pool * work.batch_size),
        read_params(work, model, collator.model),
    )
    with jax.default_matmul_precision("highest"):
        checked = Batches.one_pass(
            Split.of(stories[:CHECKED_STORIES]), exact, Grid(1, CHECKED_STORIES)
        )
        loss = validate(exact.model, params, checked)["loss"]

    settings = replace(TrainSettings(0, **default_config(model).train), batch_size=work.batch_size)
    order = batches_of(np.arange(len(stories)), work.batch_size)
    step = TrainStep(collator, settings, 10_000, Placement())
    shapes = settings.shape_count(step.steps, step.placement.platform)
    batches = list(
        Batches(Split.of(stories), collator, order, settings.grid(1), shapes, looked_up=False)
    )
    costs = [work.flops(model, _padded_positions(loaded.batch)) for loaded in batches]
    index, share = typical(costs)
    batch = step.place(batches[index].batch)
    state = step.initial_state(params)

    def run() -> None:
        nonlocal state
        for number in range(work.steps):
            state, _ = step(state, batch, number)
        jax.block_until_ready(state)

    run()
    useful = work.flops(model, positions(model, stories)) / len(stories)
    return Ready(
        run, share * work.steps * work.batch_size, {"loss": loss, "flops_per_story": useful}
    )


def _padded_positions(batch: Batch) -> dict[str, int]:
    inputs = batch["inputs"]
    graphs = inputs.get("graphs")
    streams = graphs.segments if graphs else {n: x.ids for n, x in inputs.items()}
    return {"target": batch["target"].labels.size, **{n: x.size for n, x in streams.items()}}


class _TargetLengths:
    reads = ("target",)

    def lengths(self, stored: Lengths) -> Lengths:
        return {}

    def lay_out(self, rows: Rows) -> np.ndarray:
        return rows.feature("target").lengths.astype(np.int32)

    def placeholder(self) -> np.ndarray:
        return np.zeros(1, np.int32)


class _ForcedCache(NamedTuple):
    own: Any
    lengths: Any

    def with_room(self, length: int) -> "_ForcedCache":
        return self._replace(own=self.own.with_room(length))


@dataclass(frozen=True)
class _ForcedModel:
    """Ends each text at the length of its story's target, which rides along in the cache."""

    model: Model

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {**self.model.inputs, "lengths": _TargetLengths()}

    def apply(self, variables: Any, *arguments: Any, method: str) -> Any:
        if method == "start":
            own = self.model.apply(variables, *arguments, method=method)
            return _ForcedCache(own, arguments[0]["lengths"])
        ids, parents, index, (cache, lengths) = arguments
        logits, cache = self.model.apply(variables, ids, parents, index, cache, method=method)
        is_end, due = jnp.arange(logits.shape[-1]) == END, index + 2 >= lengths[:, None, None]
        return jnp.where(is_end, jnp.where(due, 1e4, -1e9), logits), _ForcedCache(cache, lengths)


def generate(work: Work, model: str, count: int | None = None) -> Ready:
    """Nucleus sampling from EtriCA's `bart` variant, or beam search from SHGN."""
    collator = make_collator(work, model, "bart" if model == "etrica" else "")
    forcing: Any = _ForcedModel(collator.model)
    forced = replace(collator, model=forcing)
    params = Placement().replicate(read_params(work, model, collator.model))
    stories, decoding = (
        work.stories(model, count or work.texts),
        Decoding(**default_config(model).decoding),
    )

    def run(stories: Sequence[Example] = stories) -> None:
        tokens = generate_tokens(forced, params, stories, decoding, 0, DEFAULT_BATCH_SIZE)
        require_lengths((tokens == END).argmax(1) + 1 + len(collator.special.prefix), stories)

    run(shortened(stories))
    return Ready(run, len(stories), {"batch_size": min(DEFAULT_BATCH_SIZE, len(stories))})


def multiply(work: Work, repeats: int) -> Ready:
    rng, shape = np.random.default_rng(0), work.product_shape
    a, b = (jnp.asarray(rng.normal(size=x), compute_dtype()) for x in (shape[:2], shape[1:]))
    # Into the last product's memory, since fresh pages would be timed too.
    into = jax.jit(lambda _, a, b: a @ b, donate_argnums=0, keep_unused=True)
    product = a @ b

    def run() -> None:
        nonlocal product
        for _ in range(repeats):
            product = into(product, a, b)
        product.block_until_ready()

    run()
    return Ready(run, 2.0 * repeats * float(np.prod(shape)), {})
