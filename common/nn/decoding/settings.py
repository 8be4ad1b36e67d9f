"""The settings that every search reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from common.base.errors import require, require_finite, require_positive

Scores = Float[Array, "stories beams vocabulary"]
Rules = Callable[[Scores], Scores]
"""Puts the forbidden tokens at -inf."""

_LEAST_TEMPERATURE = 1e-35


@dataclass(frozen=True)
class Decoding:
    """How to decode. Where `transformers` has a setting of this name, it means the same."""

    max_new_tokens: int
    do_sample: bool = False
    top_p: float = 1.0
    temperature: float = 1.0
    num_beams: int = 1
    length_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    candidates: int = 1
    """So many samples are drawn for each story, and the best is kept."""
    top_k: int = 0
    """With 0, every token may be drawn."""
    min_new_tokens: int = 0
    strict_top_p: bool = False
    """Leaves out the token that crosses `top_p`, as the code of EtriCA's authors does."""

    def __post_init__(self) -> None:
        require_positive("", self, "max_new_tokens", "temperature", "num_beams", "candidates")
        require(
            self.temperature >= _LEAST_TEMPERATURE,
            f"temperature is {self.temperature}, by which the logits overflow; decode greedily",
        )
        require(0 < self.top_p <= 1, f"top_p is {self.top_p}; it must be above 0 and at most 1")
        require(self.no_repeat_ngram_size >= 0, "no_repeat_ngram_size must not be negative")
        for name, count in {"top_k": self.top_k, "min_new_tokens": self.min_new_tokens}.items():
            require(
                isinstance(count, Integral) and count >= 0,
                f"{name} is {count}; it must be a whole number, 0 or more",
            )
        require(
            self.min_new_tokens <= self.max_new_tokens,
            f"min_new_tokens is {self.min_new_tokens}, above max_new_tokens, which is "
            f"{self.max_new_tokens}",
        )
        require(
            not (self.do_sample and self.num_beams > 1),
            "beam search does not sample: choose num_beams, or do_sample, top_k, top_p, "
            "strict_top_p, temperature and candidates",
        )
        require(self.do_sample or self.candidates == 1, "candidates need sampling")

    def override(self, **options: Any) -> "Decoding":
        """Applies the options that are not None. Asking for one search turns the other off."""
        options = {name: value for name, value in options.items() if value is not None}
        unknown = options.keys() - {setting.name for setting in fields(self)}
        require(not unknown, f"unknown decoding options: {', '.join(sorted(unknown))}")
        require_finite(options)  # Only here, so that a model that has stored NaN still loads.
        if "top_p" in options or "temperature" in options:
            require(options.setdefault("do_sample", True), "top_p and temperature need sampling")
        for name in filter(options.get, ("top_k", "strict_top_p")):
            require(options.setdefault("do_sample", True), f"{name} needs sampling")
        if options.get("candidates", 1) > 1:
            options.setdefault("do_sample", True)
        if options.get("do_sample"):
            options.setdefault("num_beams", 1)
        if options.get("num_beams", 1) > 1:
            options.setdefault("do_sample", False)
        if options.get("do_sample") is False:
            options.setdefault("candidates", 1)
        return replace(self, **options)

    def idle(self, options: Mapping[str, Any]) -> list[str]:
        """Returns a message for each of the given `options` that this search ignores."""
        needs = {
            "length_penalty": None if self.num_beams > 1 else "without beam search",
            "temperature": None if self.do_sample else "without sampling",
            "top_k": None if self.do_sample or not self.top_k else "without sampling",
        }
        if options.get("seed") and not self.do_sample:
            needs["seed"] = "without sampling, except on the names given to masks"
        if self.no_repeat_ngram_size > self.max_new_tokens:
            needs["no_repeat_ngram_size"] = "above max_new_tokens"
        return [
            f"{name} (--{name.replace('_', '-')}) has no effect {cause}"
            for name, cause in needs.items()
            if cause and options.get(name) is not None
        ]

    def require_sequences(self, count: int) -> None:
        """Checks that this search can give `count` texts for one story."""
        given = f"num_return_sequences is {count}"
        require(
            isinstance(count, Integral) and count > 0, f"{given}; it must be a whole number above 0"
        )
        if not self.do_sample:
            require(
                self.num_beams > 1 or count == 1,
                f"{given}, but greedy search gives one text; sample, or raise num_beams",
            )
            require(count <= self.num_beams, f"{given}, above num_beams, which is {self.num_beams}")


class GivenTokens(NamedTuple):
    """What a user wants every text to start with. The padding lets one program take any length."""

    ids: Int[Any, " width"]
    length: Int[Any, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Search:
    """A `Decoding` as the argument of a compiled program. Only the static fields compile anew.

    A rule that is not in use is None, and so is no part of the program.
    """

    max_new_tokens: Int[Any, ""]
    top_p: Float[Any, ""]
    inverse_temperature: Float[Any, ""]
    length_penalty: Float[Any, ""]
    min_new_tokens: Int[Any, ""] | None
    given: GivenTokens | None
    room: int = field(metadata={"static": True})
    """The given and new tokens that the arrays can hold, which may be more than are written."""
    do_sample: bool = field(metadata={"static": True})
    num_beams: int = field(metadata={"static": True})
    candidates: int = field(metadata={"static": True})
    no_repeat_ngram_size: int = field(metadata={"static": True})
    top_k: int = field(metadata={"static": True})
    strict_top_p: bool = field(metadata={"static": True})
    results: int = field(metadata={"static": True})
    """The texts that a story gets: all its candidates, or so many of its best beams."""

    @classmethod
    def of(cls, decoding: Decoding) -> "Search":
        """Returns the search for these settings, with no room to spare."""
        # NumPy's types, or `temperature=1` and `temperature=1.0` would each have a program.
        return cls(
            max_new_tokens=np.int32(decoding.max_new_tokens),
            top_p=np.float32(decoding.top_p),
            inverse_temperature=1 / np.float32(decoding.temperature),
            length_penalty=np.float32(decoding.length_penalty),
            min_new_tokens=np.int32(decoding.min_new_tokens) if decoding.min_new_tokens else None,
            given=None,
            room=decoding.max_new_tokens,
            do_sample=decoding.do_sample,
            num_beams=decoding.num_beams,
            candidates=decoding.candidates,
            no_repeat_ngram_size=decoding.no_repeat_ngram_size,
            top_k=int(decoding.top_k) if decoding.do_sample else 0,
            strict_top_p=bool(decoding.strict_top_p),
            results=decoding.candidates,
        )

    def after(self, ids: Sequence[int], width: int) -> "Search":
        """Returns the search whose new tokens follow `ids`, which are padded to `width`."""
        if not ids:
            return self
        padded = np.pad(np.array(ids, np.int32), (0, width - len(ids)))
        given = GivenTokens(padded, np.int32(len(ids)))
        return replace(self, given=given, room=self.room + len(ids))

    @property
    def beams(self) -> int:
        """The texts of one story that are under way at once."""
        return max(self.num_beams, self.candidates)


@dataclass(frozen=True)
class SpecialTokens:
    prefix: tuple[int, ...]
    """What every text starts with."""
    end: int
    pad: int
    separators: tuple[int, ...] = ()
    """The tokens that follow each sentence."""
    repeatable: tuple[int, ...] = ()
    """These are exempt from n-gram blocking, which would break a name mask in the middle."""
    banned: tuple[int, ...] = ()
    """These are never written, as the token for an unknown word is not."""
    repeats_openings: bool = True
    """If false, no two sentences start with the same token."""

    def is_word(self, ids: Int[Array, "*shape"]) -> Bool[Array, "*shape"]:
        return ~jnp.isin(ids, jnp.array(self.separators, jnp.int32))

    def require_room(self, max_new_tokens: int, positions: int, given: int = 0) -> None:
        """Checks that so many positions can hold the prefix, and the `given` and new tokens."""
        most = max(positions - len(self.prefix) - given, 0)
        after = f" after the prefix's {given} tokens" if given else ""
        require(
            max_new_tokens <= most,
            f"max_new_tokens is {max_new_tokens}, but the model's {positions} positions "
            f"allow at most {most}{after}",
        )

    def first_index(self, search: Search) -> Int[Any, ""]:
        """Returns the index of the first new token, which follows the prefix and any given ones."""
        return len(self.prefix) + (0 if search.given is None else search.given.length)

    def last_index(self, search: Search) -> Int[Array, ""]:
        """Returns the index of the last token that a text may have, counting its prefix."""
        return self.first_index(search) + search.max_new_tokens - 1

    def blank(self, rows: int, search: Search) -> Int[Array, "rows length"]:
        """Returns rows of padding that start with the first token of the prefix."""
        tokens = jnp.full((rows, len(self.prefix) + search.room), self.pad, jnp.int32)
        return tokens.at[:, 0].set(self.prefix[0])
