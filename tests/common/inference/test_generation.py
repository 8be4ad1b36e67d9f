"""Single prompts share compiled programs, and the padding that allows it changes no text."""

import functools
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

import etrica_jax
import shgn_jax
from benchmarks.commands import etrica_prompts, watch_compilations
from common.bundled import resolve
from common.inference.generation import generation_step
from common.text.readers import read_stories
from shgn_jax.data.endings import unfinished

MODELS = Path(__file__).parents[2] / "release/v1"
STORIES = read_stories(resolve("@sample/train.tsv"))


def compiled(writer, prompts):
    generation_step.cache_clear()  # So that the first call compiles, whichever tests ran before.
    calls = [functools.partial(writer.generate, **prompt) for prompt in prompts]
    return [compiles for compiles, _ in watch_compilations(calls)]


def test_at_most_two_of_twenty_stories_compile():
    found = compiled(etrica_jax.load(MODELS / "etrica-model"), etrica_prompts())
    assert len(found) == 20 and found[0] and sum(found) <= 2


def test_at_most_two_of_twenty_endings_compile():
    rng = np.random.default_rng(0)
    prompts = [
        {
            "context": (story.sentences + STORIES[-1].sentences)[: rng.integers(1, 8)],
            "length_penalty": rng.uniform(0, 2) if seed % 4 else 1,
            "max_new_tokens": int(rng.integers(4, 30)),
            "seed": seed,
        }
        for seed, story in enumerate(STORIES[:20])
    ]
    found = compiled(shgn_jax.load(MODELS / "shgn-model"), prompts)
    assert found[0] and sum(found) <= 2


def test_a_story_with_given_events_needs_no_slow_import():
    slow = "grain jraph nltk optax orbax scipy.optimize scipy.sparse spacy tensorflow_datasets"
    flags = [f"--model={MODELS}/etrica-model", "--context=Tom's dog didn't bark.", "--events=ran"]
    script = f"import sys; sys.modules |= dict.fromkeys({slow.split()}); "
    script += f"from etrica_jax.generate import main; main({flags})"
    assert subprocess.check_output([sys.executable, "-c", script]).strip()


def test_a_text_is_the_same_in_a_small_call_and_in_a_large_one():
    writer, stories = etrica_jax.load(MODELS / "etrica-model"), STORIES[: 5 * jax.device_count()]
    plans = [["ran", "found dog"]] * len(stories)
    options = {"temperature": 0.7, "max_new_tokens": 9, "one_sentence_per_event": True}
    assert (
        writer.write(stories[:1], plans[:1], **options)
        == writer.write(stories, plans, **options)[:1]
    )

    writer = shgn_jax.load(MODELS / "shgn-model")
    stories = [unfinished(story.sentences[:4]) for story in stories]
    assert writer.write(stories[:1]) == writer.write(stories)[:1]
