"""Times whole commands, as a user runs them. These need all of the project's dependencies."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from benchmarks.models import default_config, make_collator, read_params
from benchmarks.turns import seconds
from benchmarks.work import Work
from common.base.sharding import Placement
from common.bundled import resolve
from common.nn.decoding import Decoding
from common.text.forms import TextForm
from common.text.readers import read_stories
from common.weights.checkpoint import Checkpoint
from etrica_jax.data.codec import StoryCodec
from etrica_jax.writer import StoryWriter

_MEAN_LENGTH = 53
_PROMPTS = 20
_EVENTS = "searched park | heard bark | ran | found dog | was happy | went home".split(" | ")


def first_story(work: Work, turns: int) -> dict[str, list[float]]:
    """Seconds for `generate` to write one story: with an empty cache, then with a full one."""
    _writer(work).save(epath.Path(work.folder / "export"))
    command = [
        *("etrica_jax.generate", f"--model={work.folder}/export", "--context=Tom lost his dog."),
        "--events=searched park | heard bark | found dog | was happy",
        f"--max-new-tokens={_MEAN_LENGTH}",  # Random weights never end a story.
    ]
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (_time(command, cache) for _ in range(1 + turns))
    return {"cold_seconds": [cold], "warm_seconds": warm}


def varied_prompts(work: Work) -> dict[str, list[float]]:
    """Counts the prompts, of 20 varied ones, that compile, and gives a call's median seconds."""
    writer = _writer(work)
    calls = [functools.partial(writer.generate, **prompt) for prompt in etrica_prompts()]
    compiled, times = zip(*watch_compilations(calls), strict=True)
    return {"compiled": [sum(compiled)], "median_seconds": [statistics.median(times)]}


def etrica_prompts() -> list[dict[str, Any]]:
    """Returns arguments for `generate` that differ in every length and number."""
    rng = np.random.default_rng(0)
    return [
        {
            "context": story.sentences[0],
            "events": rng.choice(_EVENTS, rng.integers(1, 9)).tolist(),
            "one_sentence_per_event": seed % 3 == 2,
            "max_new_tokens": _MEAN_LENGTH + int(rng.integers(-20, 21)),
            "temperature": rng.uniform(0.5, 1.5),
            "top_p": rng.uniform(0.5, 1),
            "seed": seed,
        }
        for seed, story in enumerate(read_stories(resolve("@sample/train.tsv"))[:_PROMPTS])
    ]


def watch_compilations(calls: Iterable[Callable[[], object]]) -> list[tuple[bool, float]]:
    """Makes each call, and returns whether it needed a new program and the seconds that it took."""
    events: list[str] = []

    def listen(event: str, duration_secs: float, **_: Any) -> None:
        events.append(event)

    # Older releases of JAX cannot remove a listener, so this one stays.
    jax.monitoring.register_event_duration_secs_listener(listen)
    watched = []
    for call in calls:
        events.clear()
        taken = seconds(call)
        watched.append((any(name.endswith("backend_compile_duration") for name in events), taken))
    return watched


def prepare(data: Path) -> dict[str, list[float]]:
    """Seconds for EtriCA's `prepare`, with real weights and an empty cache."""
    command = ["etrica_jax.prepare", "--config=configs/roc.py", f"--config.data.path={data}"]
    with tempfile.TemporaryDirectory() as cache:
        return {"seconds": [_time(command, cache)]}


def _writer(work: Work) -> StoryWriter:
    model, tokenizer = (
        make_collator(work, "etrica").model,
        Checkpoint.find("@tiny-bart").tokenizer(),
    )
    tokenizer = tokenizer.with_special_tokens(StoryCodec.added_tokens)
    codec = StoryCodec(tokenizer, TextForm("masked"), 1024)
    params = Placement().replicate(read_params(work, "etrica", model))
    decoding = Decoding(**default_config("etrica").decoding)
    return StoryWriter("etrica", model, params, codec, decoding, {})


def _time(command: list[str], cache: str) -> float:
    line, environment = [sys.executable, "-m", *command], {**os.environ, "STORYGEN_CACHE": cache}
    return seconds(
        lambda: subprocess.run(line, env=environment, check=True, stdout=subprocess.DEVNULL)
    )
