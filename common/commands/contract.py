"""Checks that an architecture keeps the contract of `Model`, on eight of the bundled stories."""

import functools
import json
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from common import bundled
from common.base.errors import UserError, require
from common.base.runtime import choose_platform
from common.base.sharding import Placement
from common.commands.task import Task
from common.commands.train import train_and_export
from common.data.batches import Batches
from common.data.packing import Grid
from common.nn.model import LAST_STEP, Batch
from common.nn.params import Params, parameter_shapes
from common.scoring.perplexity import token_perplexity_key
from common.training.settings import TrainSettings
from common.training.step import TrainStep, gradients

STORIES, _BEAMS, _VALIDATIONS = 8, 2, 4


class Contract:
    """Each check returns nothing, or raises a `UserError` that says what it found."""

    def __init__(self, task: Task, config: ConfigDict, folder: Path, steps: int) -> None:
        lines = bundled.resolve("@sample/train.tsv").read_text().splitlines(True)[:STORIES]
        (folder / "stories").mkdir()
        for split in ("train", "val"):
            (folder / "stories" / f"{split}.tsv").write_text("".join(lines))
        config = ConfigDict(config.to_dict())
        config.data.path, config.model.dropout = str(folder / "stories"), 0.0
        config.train.update(steps=steps, batch_size=STORIES, precision="float32", accumulation=1)
        config.train.update(checkpoint_every=max(steps // _VALIDATIONS, 1), log_every=1)
        if config.data.sentence_encoder == "@tiny-bert":
            # Its first token is nearly the same for every text. The mean of the tokens is not.
            config.data.sentence_encoder = "@tiny-sentence-bert"
        self.task, self.config, self.folder = task, config, folder
        prepared = task.prepare(config)
        self.model, self.split = prepared.model, prepared.dataset.split("train")
        longest = self.split.features["target"].longest
        config.decoding.max_new_tokens = longest - len(prepared.codec.special.prefix)
        self.collator, self.params = prepared.collator(self.model), random_params(self.model)

    def packing(self) -> None:
        """The loss and its gradient do not depend on packing, padding or accumulation."""
        for rows, slots, spare, parts in ((2, 4, 0, 1), (4, 3, 8, 2)):
            found = self._gradients(self._batch(rows, slots, spare), parts)
            _require_close(found, self._alone, f"{slots} stories a row and one")

    def devices(self) -> None:
        """The loss and its gradient do not depend on the number of devices."""
        require(jax.device_count() > 1, "JAX has one device; set JAX_NUM_CPU_DEVICES=2")
        settings, found = TrainSettings(0, **self.config.train), []
        for devices in (jax.devices()[:1], jax.devices()[:2]):
            step = TrainStep(self.collator, settings, 2, Placement("jit", devices))
            found.append(step(step.initial_state(self.params), step.place(self._batch(4, 2)), 1)[1])
        _require_close(found[1], found[0], "two devices and one")

    def gradient(self) -> None:
        """Every parameter gets a gradient."""
        flat = flatten_dict(self._alone["gradient"], sep="/")
        # Rounding alone leaves about 1e-9 where the true gradient is zero.
        dead = [path for path, x in flat.items() if not np.abs(x).max() > 1e-7]
        require(not dead, f"these have none: {', '.join(dead)}")

    def decoding(self) -> None:
        """Cached decoding equals the full pass, also where beams take over one another's past."""
        batch = self._batch(STORIES, 1)
        apply = functools.partial(self.model.apply, {"params": self.params})
        inputs, tokens = batch["inputs"], batch["target"].tokens
        length = int((tokens.segments > 0).sum(1).min())
        texts = [tokens.ids, tokens.ids[::-1]]  # Each story's own, and another's.
        expected = np.stack([jax.jit(apply)(inputs, tokens._replace(ids=x)) for x in texts], axis=1)
        start = jax.jit(functools.partial(apply, method="start"), static_argnums=2)
        cache: Any = start(inputs, None, _BEAMS)
        step, order = jax.jit(functools.partial(apply, method="step")), np.arange(_BEAMS)
        for index in range(length):
            if index in (0, length // 2):
                cache = cache.with_room(length if index else length // 2)
            parents = np.arange(_BEAMS)[:: -1 if index % 3 else 1]
            order = order[parents]
            ids = np.stack(texts, axis=1)[:, order, index]
            logits, cache = step(ids, np.tile(parents, (STORIES, 1)), np.int32(index), cache)
            _require_close(
                {"logits": logits},
                {"logits": expected[:, order, index]},
                f"step {index} and the full pass",
            )

    def memorising(self) -> None:
        """Trained on eight stories, it writes them back."""
        file = self.folder / "scores.json"
        self._evaluate(self._trained, output=file)
        stories = file.with_suffix(".stories.jsonl").read_text().splitlines()[1:]
        for story in map(json.loads, stories):
            is_same = story["prediction"].split() == story["reference"].split()
            require(
                is_same,
                f"it writes {story['prediction']!r} for {story['reference']!r}. "
                "More --steps or a higher train.learning_rate may help",
            )

    def exporting(self) -> None:
        """Its exported form has the perplexity that training found."""
        best = min(self._validations(self._trained), key=lambda line: line["val_loss"])
        scores = self._evaluate(self._trained)
        found = {"ppl": scores[token_perplexity_key(scores)]}
        _require_close(found, {"ppl": best["val_ppl"]}, "the exported model and its checkpoint")

    def resuming(self) -> None:
        """A run that is stopped and resumed ends with the same weights, bit for bit."""

        def stop(line: dict[str, Any]) -> None:
            if line["step"] == self.config.train.steps - 1:
                raise InterruptedError

        run, resumed = self.folder / "resumed", list[dict[str, Any]]()
        try:
            train_and_export(self.task, self.config, run, stop)
        except InterruptedError:
            train_and_export(self.task, self.config, run, resumed.append)
        require(resumed and resumed[0]["step"] > 1, "it did not start from a checkpoint")
        weights = [(x / "model/model.safetensors").read_bytes() for x in (run, self._trained)]
        require(weights[0] == weights[1], "its weights differ from those of an unbroken run")

    @property
    def checks(self) -> list[Callable[[], None]]:
        untrained = [self.packing, self.devices, self.gradient, self.decoding]
        return [*untrained, self.memorising, self.exporting, self.resuming]

    def _batch(self, rows: int, slots: int, spare: int = 0) -> Batch:
        batches = Batches.one_pass(self.split, self.collator, Grid(rows, slots))
        batches.shapes += spare
        return batches[0].batch

    def _gradients(self, batch: Batch, parts: int = 1) -> dict[str, Any]:
        compute = functools.partial(gradients, self.model, accumulation=parts)
        gradient, terms = jax.jit(compute)(self.params, batch, LAST_STEP, jax.random.key(0))
        return {"terms": {name: x.mean for name, x in terms.items()}, "gradient": gradient}

    @functools.cached_property
    def _alone(self) -> dict[str, Any]:
        return self._gradients(self._batch(STORIES, 1))

    @functools.cached_property
    def _trained(self) -> Path:
        return Path(train_and_export(self.task, self.config, self.folder / "run")).parent

    def _validations(self, run: Path) -> list[dict[str, Any]]:
        lines = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
        return [x for x in lines if "val_loss" in x and x["stage"] == lines[-1]["stage"]]

    def _evaluate(self, run: Path, **options: Any) -> dict[str, Any]:
        options |= {"architecture": self.config.model.architecture, "precision": "float32"}
        if self.task.writer.task == "etrica":
            options["tokenizer"] = str(run / "model")  # Or it would fetch BART's.
        return self.task.evaluate(run, "val", None, None, do_sample=False, num_beams=1, **options)


def run_checks(task: Task, config: ConfigDict, steps: int) -> None:
    """Prints a line for each check, and ends with a `UserError` if any has failed."""
    choose_platform(config.parallel.platform)
    logging.getLogger("storygen").setLevel(logging.ERROR)  # Train and val are the same on purpose.
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for check in Contract(task, config, Path(folder), steps).checks:
            try:
                check()
                print(f"ok      {check.__doc__}", flush=True)
            except UserError as error:
                print(f"FAILED  {check.__doc__}\n        {error}", flush=True)
                failures += 1
    require(not failures, f"{failures} of the checks failed")


def random_params(model: Any, seed: int = 0, scale: float = 0.2) -> Params:
    """Returns nonzero parameters, larger than training's first, so that every weight matters."""
    rng = np.random.default_rng(seed)

    def draw(path: Any, shape: Any) -> np.ndarray:
        centre = 1 if path[-1].key == "scale" else 0
        return np.asarray(centre + scale * rng.standard_normal(shape.shape), np.float32)

    return jax.tree.map_with_path(draw, parameter_shapes(model))


def _require_close(found: Any, expected: Any, between: str) -> None:
    wanted = flatten_dict(expected, sep="/")
    for path, x in flatten_dict(found, sep="/").items():
        gap = np.abs(np.asarray(x) - np.asarray(wanted[path])).max()
        is_close = np.allclose(x, wanted[path], rtol=1e-3, atol=1e-4)
        require(is_close, f"{path} differs by {gap:.2g} between {between}")
