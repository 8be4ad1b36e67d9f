"""A trained EtriCA, with all that it needs to turn text into text."""

import functools
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from etils import epath
from tqdm.auto import tqdm

from common.base.errors import UserError, require, require_seed
from common.base.outputs import require_unclaimed
from common.base.runtime import inference_dtype, use_compilation_cache
from common.base.sharding import Placement
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.inference.reranking import Reranker
from common.nn.decoding import Decoding
from common.nn.params import Params
from common.text.forms import TextForm
from common.text.plans import format_plan, parse_plan
from common.text.story import Story
from common.weights.export import Export, reading, write_export
from etrica_jax.data.codec import Codec, Notation
from etrica_jax.data.trimming import Trimming
from etrica_jax.models.etrica import Etrica, EtricaConfig
from etrica_jax.planning.event_graph import EVENT_GRAPH, EventGraph, StoryPath
from etrica_jax.planning.extraction import extract_events
from etrica_jax.planning.planner import Planner
from etrica_jax.task import EtricaTask

log = logging.getLogger("storygen")

_SENTENCE_TOKENS = 20  # Nearly twice the mean in ROCStories.


@dataclass(frozen=True, repr=False)
class StoryWriter:
    """`generate` and `plan` are public. The rest serves the commands, and may change."""

    model: Etrica
    params: Params
    codec: Codec
    decoding: Decoding
    data: dict[str, Any]
    """The stories that it was trained on, by path and by hash."""
    trimming: Trimming = field(default_factory=Trimming)
    """How those were shortened, and so how stories to score are."""
    event_graph: epath.Path | None = None
    """Its file, which is read only to plan."""

    @classmethod
    def load(cls, path: str | os.PathLike[str], precision: str = "auto") -> "StoryWriter":
        use_compilation_cache()
        export = Export.open(path, "etrica")
        model = Etrica(export.setting("model", EtricaConfig), inference_dtype(precision))
        require_unclaimed(export.folder / EVENT_GRAPH)
        bart = model.config.bart
        tokenizer = export.tokenizer(bart.vocab_size)
        form, notation = export.setting("text", TextForm), export.setting("notation", Notation)
        return cls(
            model,
            Placement().replicate(export.params(model)),
            Codec(tokenizer, form, bart.decoder.max_positions, notation),
            export.setting("decoding", Decoding),
            export.data,
            export.setting("trimming", Trimming),
            export.folder / EVENT_GRAPH,
        )

    def save(self, folder: epath.Path) -> None:
        others = [EVENT_GRAPH] if self.event_graph else []
        if self.event_graph:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / EVENT_GRAPH).write_bytes(self.event_graph.read_bytes())
        settings = {
            "model": asdict(self.model.config),
            "decoding": asdict(self.decoding),
            "data": self.data,
            "trimming": asdict(self.trimming),
            "notation": asdict(self.codec.notation),
            "text": asdict(self.codec.form),
        }
        write_export(folder, "etrica", settings, self.params, self.codec.tokenizer, others)

    @property
    def task(self) -> EtricaTask:
        return EtricaTask(self.model, self.codec.special)

    @functools.cached_property
    def planner(self) -> Planner:
        if self.event_graph is None:
            raise UserError(
                "this model has no event graph to plan from: give it events, "
                f"or copy the {EVENT_GRAPH} of a model of ours into its folder"
            )
        with reading(self.event_graph) as file:
            return Planner(EventGraph.from_json(file.read_text()))

    def plan(self, context: str, sentences: int | None = None, *, seed: int = 0) -> list[str]:
        """Events for the `sentences` that follow `context`: by default, as many as in training."""
        return self.plan_each({0: _opening(context)}, sentences, seed)[0]

    def generate(
        self, context: str, events: str | Sequence[str] | None = None, **options: Any
    ) -> str:
        """The story that follows `context`. `events` is a list, or a string like "a | b".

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
        """From the first sentences alone. A plan's draws come from the seed and its story's key."""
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
        # Ranking by events that the model does not read would bring them in by another door.
        reads_events = self.model.config.inputs != "context"
        settings = self.decoding_for(max(counts or [0]), **decoding)
        for message in settings.idle(decoding if None in plans else {**decoding, "seed": seed}):
            log.warning(message)
        is_ranked = reads_events and settings.candidates > 1
        to_follow = [list(map(form.to_corpus, plan)) for plan in whole_plans if is_ranked]
        tokens = generate_tokens(
            self.task,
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

    def decoding_for(self, sentences: int, **options: Any) -> Decoding:
        """Returns the settings with these options, and by default with room for `sentences`."""
        most = self.codec.max_tokens - len(self.codec.special.prefix)
        room = max(self.decoding.max_new_tokens, min(_SENTENCE_TOKENS * sentences, most))
        settings = self.decoding.override(max_new_tokens=room).override(**options)
        self.codec.special.require_room(settings.max_new_tokens, self.codec.max_tokens)
        return settings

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
