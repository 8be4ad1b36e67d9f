"""Times whole commands, as a user runs them. These need all of the project's dependencies."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from etils import epath

from benchmarks.tasks import default_config, make_task, read_params
from benchmarks.turns import seconds
from benchmarks.work import Work
from common.nn.decoding import Decoding
from common.text.forms import TextForm
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS, Codec
from etrica_jax.writer import StoryWriter

_MEAN_LENGTH = 53


def first_story(work: Work, turns: int) -> dict[str, list[float]]:
    """Seconds for `generate` to write one story: with an empty cache, then with a full one."""
    task, tokenizer = make_task(work, "etrica"), Checkpoint.find("@tiny-bart").tokenizer()
    codec = Codec(tokenizer.with_special_tokens(ADDED_TOKENS), TextForm("masked"), 1024)
    decoding = Decoding(**default_config("etrica").decoding)
    writer = StoryWriter(task.model, read_params(work, "etrica", task), codec, decoding, {})
    writer.save(epath.Path(work.folder / "export"))
    command = [
        *("etrica_jax.generate", f"--model={work.folder}/export", "--context=Tom lost his dog."),
        "--events=searched park | heard bark | found dog | was happy",
        f"--max-new-tokens={_MEAN_LENGTH}",  # Random weights never end a story.
    ]
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (_time(command, cache) for _ in range(1 + turns))
    return {"cold_seconds": [cold], "warm_seconds": warm}


def prepare(data: Path) -> dict[str, list[float]]:
    """Seconds for EtriCA's `prepare`, with real weights and an empty cache."""
    command = ["etrica_jax.prepare", "--config=configs/roc.py", f"--config.data.path={data}"]
    with tempfile.TemporaryDirectory() as cache:
        return {"seconds": [_time(command, cache)]}


def _time(command: list[str], cache: str) -> float:
    line, environment = [sys.executable, "-m", *command], {**os.environ, "STORYGEN_CACHE": cache}
    return seconds(
        lambda: subprocess.run(line, env=environment, check=True, stdout=subprocess.DEVNULL)
    )
