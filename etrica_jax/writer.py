"""A trained EtriCA, with all that it needs to turn text into text."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from etils import epath

from common.errors import require
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.nn.decoding import Decoding
from common.nn.params import Params
from common.runtime import compute_dtype, use_compilation_cache
from common.sharding import Placement
from common.text.forms import TextForm
from common.text.plans import parse_plan
from common.text.story import Story
from common.weights.export import Export, write_export
from etrica_jax.codec import Codec
from etrica_jax.model import Etrica, EtricaConfig
from etrica_jax.task import EtricaTask
from etrica_jax.trimming import Trimming


@dataclass(frozen=True, repr=False)
class StoryWriter:
    model: Etrica
    params: Params
    codec: Codec
    decoding: Decoding
    data: dict[str, Any]
    """The stories that it was trained on, by path and by hash."""
    trimming: Trimming = field(default_factory=Trimming)
    """How those were shortened, and so how stories to score are."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "StoryWriter":
        use_compilation_cache()
        export = Export.open(path, "etrica")
        model = Etrica(export.setting("model", EtricaConfig), compute_dtype())
        bart = model.config.bart
        tokenizer = export.tokenizer(bart.vocab_size)
        codec = Codec(tokenizer, export.setting("text", TextForm), bart.decoder.max_positions)
        decoding = export.setting("decoding", Decoding)
        params = Placement().replicate(export.params(model))
        return cls(
            model, params, codec, decoding, export.data, export.setting("trimming", Trimming)
        )

    def save(self, folder: epath.Path) -> None:
        settings = {
            "model": asdict(self.model.config),
            "decoding": asdict(self.decoding),
            "data": self.data,
            "trimming": asdict(self.trimming),
            "text": asdict(self.codec.form),
        }
        write_export(folder, "etrica", settings, self.params, self.codec.tokenizer)

    @property
    def task(self) -> EtricaTask:
        return EtricaTask(self.model, self.codec.special)

    def generate(self, context: str, events: str | Sequence[str], **options: Any) -> str:
        """The story that follows `context`. `events` is a list, or a string like "a | b".

        The options are `raw`, `seed`, `one_sentence_per_event`, and the decoding settings.
        """
        require(context.strip(), "the context is empty")
        plan = parse_plan(events, "the input") if isinstance(events, str) else events
        story = Story((" ".join(context.split()),), "the input")
        return self.write([story], [[event.strip() for event in plan]], **options)[0]

    def write(
        self,
        stories: Sequence[Story],
        plans: Sequence[Sequence[str]],
        *,
        raw: bool = False,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        one_sentence_per_event: bool = False,
        **decoding: Any,
    ) -> list[str]:
        """Continues each story's first sentence: in ordinary text, or `raw` in the corpus' form."""
        openings = [Story(story.sentences[:1], story.origin) for story in stories]
        tokens = generate_tokens(
            self.task,
            self.params,
            [self.codec.encode(*pair) for pair in zip(openings, plans, strict=True)],
            self.decoding.override(**decoding),
            seed,
            batch_size,
            [len(plan) for plan in plans] if one_sentence_per_event else None,
        )
        texts = [self.codec.tokenizer.decode(row) for row in tokens]
        if raw:
            return texts
        return [
            self.codec.form.to_ordinary(text, [*opening.sentences, *plan])
            for text, opening, plan in zip(texts, openings, plans, strict=True)
        ]
