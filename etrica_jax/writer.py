"""A trained model that plans and writes stories."""

import functools
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import jax
from flax.traverse_util import flatten_dict

from common.base.errors import UserError, require, require_choice, require_seed
from common.data.features import Collator, vectors_read_by
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.inference.likelihood import story_losses, text_likelihoods
from common.inference.prefix import Prefix
from common.inference.reranking import Reranker
from common.inference.writer import Writer
from common.text.cast import unmask_plan
from common.text.lists import columns, plan_of, text_of, text_or_parts
from common.text.plans import format_plan
from common.text.sentences import split_sentences
from common.text.story import Story
from common.training.warm_start import Parent
from common.weights.export import reading
from etrica_jax import authors_checkpoint
from etrica_jax.data.codec import StoryCodec
from etrica_jax.models.architectures import ARCHITECTURES
from etrica_jax.models.etrica import Etrica
from etrica_jax.planning import PLANNERS
from etrica_jax.planning.choice import choose_plans
from etrica_jax.planning.event_graph import EVENT_GRAPH, EventGraph
from etrica_jax.planning.extraction import plans_of
from etrica_jax.planning.learned import LearnedPlanner
from etrica_jax.planning.planner import Planner

log = logging.getLogger("storygen")


class StoryWriter(Writer[StoryCodec]):
    """`generate`, `generate_many`, `log_likelihoods` and `plan` are public. The rest may change."""

    task, architectures, codec_class = "etrica", ARCHITECTURES, StoryCodec

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        precision: str = "auto",
        architecture: str | None = None,
        step: int | None = None,
    ) -> Self:
        """Opens an exported model, a run, or a checkpoint of the paper's authors."""
        if step is None and (folder := authors_checkpoint.find(path)):
            return cls(cls.task, *authors_checkpoint.read(folder, precision))
        return super().load(path, precision, architecture, step)

    @classmethod
    def prepare_stages(cls, settings: dict[str, Any]) -> dict[str, Any]:
        from etrica_jax.task import TASK  # Here, as it imports this module, and TFDS.

        return TASK.prepare_stages(settings)

    @classmethod
    def read_parent(cls, path: str) -> Parent:
        if not (folder := authors_checkpoint.find(path)):
            return super().read_parent(path)
        _, params, codec, *_ = authors_checkpoint.read(folder, "float32")
        return Parent(path, flatten_dict(jax.device_get(params), sep="/"), codec.tokenizer, {})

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

    def planner_named(self, name: str | None) -> str:
        """Returns the name, checked. The default is the model, where it has learned to plan."""
        has_learned = self.codec.notation.writes_plans
        if name is None:
            return "model" if has_learned else "graph"
        require_choice("planner", name, PLANNERS)
        require(
            has_learned or name == "graph",
            "this model has not learned to plan: use --planner graph, or train the planner variant",
        )
        return name

    def plan(
        self,
        context: str,
        sentences: int | None = None,
        *,
        seed: int = 0,
        events: str | Sequence[str] | None = None,
        planner: str | None = None,
        candidates: int | None = None,
        raw: bool = False,
    ) -> list[str]:
        """Returns events for the `sentences` after `context`, by default as many as usual.

        It starts with any given `events`. The `planner` is "graph" or "model". Of so many
        `candidates`, it is the one that agrees most with the others. Only `raw` has name masks.
        """
        begun = None if events is None else plan_of(events, "the input")
        opening = replace(_opening(context), plan=begun)
        plan = self.plan_each({0: opening}, sentences, seed, planner, candidates=candidates)[0]
        return plan if raw else _with_names(plan, opening, seed, Prefix.of(self.codec, None))

    def generate(
        self, context: str, events: str | Sequence[str] | None = None, **options: Any
    ) -> str:
        """Returns the story that follows `context`. `events` is a list, or a string like "a | b".

        Without events, or with fewer than `sentences`, it follows `plan`. The options are those of
        `plan`, `one_sentence_per_event`, `prefix`, and the decoding settings.
        """
        self._require_one_text(options)
        plan = None if events is None else plan_of(events, "the input")
        return self.write([_opening(context)], [plan], **options)[0]

    def generate_many(
        self,
        contexts: Iterable[str],
        events: Iterable[str | Sequence[str] | None] | None = None,
        **options: Any,
    ) -> list[Any]:
        """Returns the story that follows each context, as the command does for a file of them.

        `events` has, for each context, what `generate` takes. The options are those of `generate`,
        `batch_size`, and `num_return_sequences`, with which each context gets a list of so many
        stories. They all follow the same events, whether given or planned.
        """
        stories = _openings(*columns(contexts=contexts, events=events))
        if not stories:
            return []
        texts = self.write(stories, [story.plan for story in stories], **options)
        return self._by_story(texts, options.get("num_return_sequences"))

    def log_likelihoods(
        self,
        contexts: Iterable[str],
        texts: Iterable[str | Sequence[str]],
        events: Iterable[str | Sequence[str] | None] | None = None,
        *,
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> list[float]:
        """Returns the log-likelihood, in nats, of each text after its context and events.

        A text is a string or a list of sentences. Where its events are not given they are extracted
        from it, as in `evaluate`. The sum includes each sentence's separator and the end token.
        """
        firsts, rests, given = columns(contexts=contexts, texts=texts, events=events)
        stories = []
        for place, opening in enumerate(_openings(firsts, given)):
            rest = text_or_parts(rests[place], origin := f"texts[{place}]")
            sentences = split_sentences(rest) if isinstance(rest, str) else rest
            require(all(sentences), f"{origin}: one of the sentences is empty")
            stories.append(Story((*opening.sentences, *sentences), origin, opening.plan))
        if not stories:
            return []
        examples = self.codec.encode_many(stories, plans_of(stories))
        losses = story_losses(self.collator, self.params, examples, batch_size)
        targets = self.codec.form.to_corpus_many([" ".join(x.sentences[1:]) for x in stories])
        return text_likelihoods(losses, targets, self.codec.tokenizer)

    def plan_each(
        self,
        openings: Mapping[int, Story],
        sentences: int | None,
        seed: int,
        planner: str | None,
        batch_size: int = DEFAULT_BATCH_SIZE,
        **decoding: Any,
    ) -> dict[int, list[str]]:
        """Makes or finishes each opening's plan, with as many candidates as its story will have."""
        learned, graph = None, self.planner
        if self.planner_named(planner) == "model":
            model = cast(Etrica, self.model).as_planner()
            learned = LearnedPlanner(model, self.params, self.codec, batch_size)
        sentences = graph.usual_length if sentences is None else sentences
        limit = self.codec.max_tokens // 4  # An event and its mark take about this many tokens.
        require(0 < sentences <= limit, f"sentences is {sentences}; it must be from 1 to {limit}")
        require_seed(seed)
        for story in openings.values():
            require(
                len(story.plan or ()) < sentences,
                f"{story.origin}: has its events already, as a plan is to have {sentences}; "
                "raise sentences (--sentences) to plan more",
            )
        search = {key: decoding.get(key) for key in ("candidates", "do_sample", "num_beams")}
        candidates = self.decoding.override(**search).candidates
        return choose_plans(graph, learned, self.codec.form, openings, sentences, seed, candidates)

    def write(
        self,
        stories: Sequence[Story],
        plans: Sequence[Sequence[str] | None],
        *,
        sentences: int | None = None,
        planner: str | None = None,
        raw: bool = False,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        one_sentence_per_event: bool = False,
        prefix: str | None = None,
        num_return_sequences: int | None = None,
        **decoding: Any,
    ) -> list[str]:
        """Continues each story's first sentence: in ordinary text, or `raw` in the corpus' form.

        A story whose plan is None gets one from the planner. If there is none such, `sentences`
        has the given plans finished. A story's sequences follow each other.
        """
        start = Prefix.of(self.codec, prefix)
        sequences = 1 if num_return_sequences is None else num_return_sequences
        form, whole_plans = self.codec.form, [list(plan or ()) for plan in plans]
        openings = [Story(story.sentences[:1], story.origin) for story in stories]
        if unfinished := _unfinished(openings, plans, sentences):
            made = self.plan_each(unfinished, sentences, seed, planner, batch_size, **decoding)
            for place, plan in made.items():
                whole_plans[place] = plan
        elif planner:
            log.warning("planner (--planner) has no effect, as every story has its events")
        pairs = list(zip(openings, whole_plans, strict=True))
        shown = [plan if raw else _with_names(plan, x, seed, start) for x, plan in pairs]
        for place in unfinished:
            log.info("Plan for %s: %s", stories[place].origin, format_plan(shown[place]))
        counts = list(map(len, whole_plans)) if one_sentence_per_event or sentences else None
        settings = self.decoding_for(counts, **decoding)
        for message in settings.idle(decoding if unfinished else {**decoding, "seed": seed}):
            log.warning(message)
        # Ranking by events that the model does not read would bring them in by another door.
        is_ranked = "events" in vectors_read_by(self.model) and settings.candidates > 1
        to_follow = [list(map(form.to_corpus, plan)) for plan in whole_plans if is_ranked]
        tokens = generate_tokens(
            self.collator,
            self.params,
            [self.codec.encode(*pair) for pair in pairs],
            settings,
            seed,
            batch_size,
            counts,
            Reranker(self.codec.decode, to_follow),
            prefix=start.ids,
            sequences=sequences,
        )
        texts = self._raw_texts(tokens, start)
        if raw:
            return texts
        prompts = [[*x.sentences, *plan] for x, plan in zip(openings, shown, strict=True)]
        return [start.ordinary(x, prompts[row // sequences], seed) for row, x in enumerate(texts)]


def _with_names(plan: Sequence[str], opening: Story, seed: int, start: Prefix) -> list[str]:
    """Returns the plan with a name for each mask. The story then takes its names from it."""
    prompts = start.prompts([*opening.sentences, *plan])
    return unmask_plan("\t".join(plan), prompts, seed).split("\t")


def _unfinished(
    openings: Sequence[Story], plans: Sequence[Sequence[str] | None], sentences: int | None
) -> dict[int, Story]:
    """Returns, by place, the openings to plan for, each with the events that it has so far."""
    if None in plans or sentences is None:
        return {place: x for place, x in enumerate(openings) if plans[place] is None}
    begun = (replace(x, plan=tuple(plan or ())) for x, plan in zip(openings, plans, strict=True))
    return {place: x for place, x in enumerate(begun) if len(x.plan or ()) != sentences}


def _opening(context: str) -> Story:
    require(context.strip(), "the context is empty")
    return Story((" ".join(context.split()),), "the input")


def _openings(contexts: Sequence[Any], events: Sequence[Any]) -> list[Story]:
    stories = []
    for place, (context, own) in enumerate(zip(contexts, events, strict=True)):
        first = text_of(context, origin := f"contexts[{place}]")
        require(first, f"{origin} is empty")
        plan = None if own is None else plan_of(own, f"events[{place}]")
        stories.append(Story((first,), origin, plan))
    return stories
