"""Has a model write plans from first sentences, as the advisor of NGEP does (Tang et al. 2022)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from common.data.features import Collator
from common.inference.generation import generate_tokens
from common.nn.decoding import Decoding
from common.nn.model import Model
from common.nn.params import Params
from common.text.story import Story
from etrica_jax.data.codec import StoryCodec

# NGEP's nucleus, and cooler: one odd event spoils a story, as the writer follows any plan.
_TOP_P, _TEMPERATURE = 0.9, 0.3
_EVENT_TOKENS = 16  # The room for each, about four times what one takes.
_OWN_DRAWS = 0x5BD1E995  # With the story's seed, a plan would share the story's random numbers.


@dataclass(frozen=True)
class LearnedPlanner:
    model: Model
    """It reads the context alone."""
    params: Params
    codec: StoryCodec
    batch_size: int

    def draw(
        self, openings: Mapping[int, Story], length: int, seed: int, count: int
    ) -> dict[int, list[list[str]]]:
        """Returns, for each opening, `count` ways to bring its plan to `length` events."""

        def begun(place: int) -> tuple[str, ...]:
            return tuple(openings[place].plan or ())

        codec, drawn = self.codec, {}
        special = codec.plan_special
        # The stories of one call share their prefix.
        for events, group in itertools.groupby(sorted(openings, key=begun), begun):
            places, prefix = list(group), codec.encode_plan(events)
            free = max(codec.max_tokens - len(special.prefix) - len(prefix), 1)
            room = min(_EVENT_TOKENS * (length - len(events)), free)
            tokens = generate_tokens(
                Collator(self.model, special),
                self.params,
                [codec.encode_opening(openings[place]) for place in places],
                Decoding(room, do_sample=True, top_p=_TOP_P, temperature=_TEMPERATURE),
                seed ^ _OWN_DRAWS,
                self.batch_size,
                [length] * len(places),
                prefix=prefix,
                sequences=count,
                input_places=places,
            )
            for place, own in zip(places, tokens.reshape(len(places), count, -1), strict=True):
                drawn[place] = list(map(codec.decode_plan, own[:, len(prefix) :].tolist()))
        return drawn
