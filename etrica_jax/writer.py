"""A trained model that plans and writes stories."""

import functools
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from tqdm.auto import tqdm

from common.base.errors import UserError, require, require_seed
from common.data.features import Collator, vectors_read_by
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import Reranker, generate_tokens
from common.inference.writer import Writer
from common.text.plans import format_plan, parse_plan
from common.text.story import Story
from common.weights.export import reading
from etrica_jax import authors_checkpoint
from etrica_jax.data.codec import StoryCodec
from etrica_jax.models import ARCHITECTURES
from etrica_jax.planning.event_graph import EVENT_GRAPH, EventGraph, StoryPath
from etrica_jax.planning.extraction import extract_events
from etrica_jax.planning.planner import Planner

log = logging.getLogger("storygen")


class StoryWriter(Writer[StoryCodec]):
    """`generate` and `plan` are public. The rest serves the commands, and may change."""

    task, architectures, codec_class = "etrica", ARCHITECTURES, StoryCodec

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], precision: str = "auto", architecture: str | None = None
    ) -> Self:
        """Opens an exported model, or a checkpoint of the paper's authors."""
        if folder := authors_checkpoint.find(path):
            return cls(cls.task, *authors_checkpoint.read(folder, precision))
        return super().load(path, precision, architecture)

    @property
    def collator(self) -> Collator:
        return Collator(self.model, self.codec.special)

    @functools.cached_property
    def planner(self) -> Planner:
        if self.codec.event_graph is None:
            raise UserError(
                "this model has no event graph to plan from: give it events, "
                f"or copy the {EVENT_GRAPH} of a model of ours into its folder"
            )
        with reading(self.codec.event_graph) as file:
            return Planner(EventGraph.from_json(file.read_text()))

    def plan(self, context: str, sentences: int | None = None, *, seed: int = 0) -> list[str]:
        """Returns events for the `sentences` after `context`, by default as many as usual."""
        return self.plan_each({0: _opening(context)}, sentences, seed)[0]

    def generate(
        self, context: str, events: str | Sequence[str] | None = None, **options: Any
    ) -> str:
        """Returns the story that follows `context`. `events` is a list, or a string like "a | b".

        Without events it follows `plan(context, sentences, seed=seed)`. The options are those two,
        `raw`, `one_sentence_per_event`, and the decoding settings.
        """
        if isinstance(events, str):
            events = parse_plan(events, "the input")
        plan = None if events is None else [event.strip() for event in events]
        return self.write([_opening(context)], [plan], **options)[0]

    def plan_each(
        self, stories: Mapping[int, Story], sentences: int | None = None, seed: int = 0
    ) -> dict[int, list[str]]:
        """Returns a plan for each first sentence. Its draws come from the seed and its key."""
        planner, openings = self.planner, [story.sentences[:1] for story in stories.values()]
        sentences = planner.usual_length if sentences is None else sentences
        limit = self.codec.max_tokens // 4  # An event and its mark take about this many tokens.
        require(0 < sentences <= limit, f"sentences is {sentences}; it must be from 1 to {limit}")
        require_seed(seed)
        plans, starts = {}, zip(stories, openings, extract_events(openings), strict=True)
        for place, (context,), events in tqdm(starts, "Planning", len(stories), delay=2):
            start = StoryPath.of(context, events, self.codec.form)
            plans[place] = planner.walk(start, sentences, np.random.default_rng([seed, place]))
        return plans

    def write(
        self,
        stories: Sequence[Story],
        plans: Sequence[Sequence[str] | None],
        *,
        sentences: int | None = None,
        raw: bool = False,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        one_sentence_per_event: bool = False,
        **decoding: Any,
    ) -> list[str]:
        """Continues each story's first sentence: in ordinary text, or `raw` in the corpus' form.

        A story whose plan is None gets one from the planner.
        """
        openings = [Story(story.sentences[:1], story.origin) for story in stories]
        whole_plans, form = self._completed(openings, plans, sentences, seed), self.codec.form
        counts = list(map(len, whole_plans)) if one_sentence_per_event or sentences else None
        settings = self.decoding_for(counts, **decoding)
        for message in settings.idle(decoding if None in plans else {**decoding, "seed": seed}):
            log.warning(message)
        # Ranking by events that the model does not read would bring them in by another door.
        is_ranked = "events" in vectors_read_by(self.model) and settings.candidates > 1
        to_follow = [list(map(form.to_corpus, plan)) for plan in whole_plans if is_ranked]
        tokens = generate_tokens(
            self.collator,
            self.params,
            [self.codec.encode(*pair) for pair in zip(openings, whole_plans, strict=True)],
            settings,
            seed,
            batch_size,
            counts,
            Reranker(self.codec.decode, to_follow),
        )
        texts = list(map(self.codec.decode, tokens))
        if raw:
            return texts
        return [
            form.to_ordinary(text, [*opening.sentences, *plan])
            for text, opening, plan in zip(texts, openings, whole_plans, strict=True)
        ]

    def _completed(
        self,
        stories: Sequence[Story],
        plans: Sequence[Sequence[str] | None],
        sentences: int | None,
        seed: int,
    ) -> list[Sequence[str]]:
        unplanned = {place: stories[place] for place, plan in enumerate(plans) if plan is None}
        require(
            unplanned or sentences is None,
            "sentences is the length of a planned story, but these have their events already",
        )
        made = self.plan_each(unplanned, sentences, seed) if unplanned else {}
        for place, plan in made.items():
            log.info("Plan for %s: %s", stories[place].origin, format_plan(plan))
        return [made[place] if plan is None else plan for place, plan in enumerate(plans)]


def _opening(context: str) -> Story:
    require(context.strip(), "the context is empty")
    return Story((" ".join(context.split()),), "the input")
