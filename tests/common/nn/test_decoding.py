"""Decoding on toy Markov chains, where the right answer can be worked out."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from common.base.errors import UserError
from common.nn.decoding import Decoding, Search, SpecialTokens, decode
from common.nn.decoding.sampling import nucleus

PAD, START, END, A, B, C, SEP = range(7)
SPECIAL = SpecialTokens((START,), END, PAD, (SEP,))


class Cache(NamedTuple):
    """`slots` is as wide as the room, and marks the positions that were written."""

    slots: Any
    tables: Any = None

    def with_room(self, length):
        return self._replace(slots=jnp.pad(self.slots, [(0, 0), (0, length - self.slots.shape[1])]))


def run(
    chain, rows=1, special=SPECIAL, sentences=None, max_new_tokens=8, spare=0, given=(), **settings
):
    table = np.full((7, 7), 1e-9)
    for token, following in chain.items():
        table[token, list(following)] = list(following.values())

    def step(ids, parents, index, cache):
        return jnp.log(table)[ids], cache

    keys, decoding = jax.random.split(jax.random.key(0), rows), Decoding(max_new_tokens, **settings)
    search = replace(Search.of(decoding), room=max_new_tokens + spare).after(given, 8)
    tokens = decode(step, Cache(jnp.zeros((rows, 0))), keys, search, special, sentences)
    return [[token for token in row if token != PAD] for row in tokens.tolist()]


def frequencies(probabilities, top_p, draws=20_000):
    keys = jax.random.split(jax.random.key(1), draws)
    tokens = jax.vmap(nucleus, (0, None, None))(keys, jnp.array(probabilities), top_p)
    return np.bincount(tokens, minlength=len(probabilities)) / draws


@pytest.mark.parametrize(
    ("top_p", "expected"),
    [(0.9, [0.6 / 0.95, 0.35 / 0.95, 0]), (0.5, [1, 0, 0]), (1.0, [0.6, 0.35, 0.05])],
)
def test_the_nucleus_keeps_the_token_that_crosses_p(top_p, expected):
    found = frequencies([0.6, 0.35, 0.05], top_p)
    np.testing.assert_array_equal(found > 0, np.array(expected) > 0)
    np.testing.assert_allclose(found, expected, atol=0.012)


@pytest.mark.parametrize("top_p", [0.2, 0.9])
def test_the_nucleus_equals_the_sorted_one_across_blocks(top_p):
    p = np.random.default_rng(0).dirichlet(np.full(384, 0.1))
    order = np.argsort(-p)
    kept = order[: np.searchsorted(np.cumsum(p[order]), top_p) + 1]
    expected = np.zeros_like(p)
    expected[kept] = p[kept] / p[kept].sum()
    found = frequencies(p, top_p)
    np.testing.assert_array_equal(found > 0, expected > 0)
    np.testing.assert_allclose(found, expected, atol=0.012)


@pytest.mark.parametrize(
    ("top_p", "expected"), [(0.95, [0.6 / 0.9, 0.3 / 0.9]), (0.85, [1, 0]), (0.5, [1, 0])]
)
def test_a_strict_nucleus_drops_the_token_that_crosses_p_unless_it_is_the_first(top_p, expected):
    chain = {START: {A: 0.6, B: 0.3, END: 0.1}, A: {END: 1}, B: {END: 1}}
    rows = run(chain, rows=4000, do_sample=True, top_p=top_p, strict_top_p=True)
    found = [rows.count([first, END]) / 4000 for first in (A, B)]
    assert [END] not in rows and found == pytest.approx(expected, abs=0.02)


def test_temperature_sharpens():
    chain = {START: {A: 0.75, B: 0.25}, A: {END: 1}, B: {END: 1}}
    rows = run(chain, rows=4000, do_sample=True, temperature=0.5)
    assert rows.count([A, END]) / 4000 == pytest.approx(0.9, abs=0.02)


def test_top_k_top_p_and_temperature_give_the_distribution_of_transformers():
    """Top-p before top-k would keep three tokens, and so would both without the temperature."""
    chances = {A: 0.36, B: 0.27, C: 0.22, SEP: 0.15}
    settings = {"temperature": 0.5, "top_k": 3, "top_p": 0.78}
    rows = run({START: chances}, 4000, max_new_tokens=1, do_sample=True, **settings)
    scores = torch.tensor([list(chances.values())]).log()
    for warper in (TemperatureLogitsWarper(0.5), TopKLogitsWarper(3), TopPLogitsWarper(0.78)):
        scores = warper(None, scores)
    found, expected = [rows.count([token]) / 4000 for token in chances], scores.softmax(-1)[0]
    assert np.count_nonzero(found) == np.count_nonzero(expected) == 2
    np.testing.assert_allclose(found, expected, atol=0.025)


def test_top_k_keeps_the_tokens_that_tie_with_the_last():
    rows = run(
        {START: {A: 0.3, B: 0.25, C: 0.25, SEP: 0.2}},
        100,
        max_new_tokens=1,
        do_sample=True,
        top_k=2,
    )
    assert {token for (token,) in rows} == {A, B, C}


@pytest.mark.parametrize("beams", [1, 2])
def test_the_last_sentence_goes_on_to_min_new_tokens_which_count_from_the_given_ones(beams):
    after_word = {SEP: 0.6, END: 0.3, C: 0.1}
    chain = {START: {B: 1}, B: after_word, C: after_word, SEP: {END: 0.9, B: 0.1}}
    settings = {"given": (A, SEP, B), "min_new_tokens": 4, "length_penalty": 0.0}
    two, three = run(chain, 2, sentences=jnp.array([2, 3]), num_beams=beams, **settings)
    assert two == [A, SEP, B, C, C, C, SEP, END]
    assert three[:3] == [A, SEP, B] and three.count(SEP) == 3 and three[6:] == [SEP, END]


def test_beams_find_what_greedy_misses():
    chain = {START: {A: 0.6, B: 0.4}, A: {END: 0.4, B: 0.3, C: 0.3}, B: {END: 0.9, C: 0.1}}
    chain[C] = {END: 0.5, C: 0.5}
    assert run(chain) == [[A, END]]
    assert run(chain, num_beams=2, length_penalty=0.0) == [[B, END]]  # 0.36 against 0.24.


def test_the_length_penalty_favours_longer_text():
    chain = {START: {END: 0.55, A: 0.45}, A: {END: 1}}
    assert run(chain, num_beams=2, length_penalty=0.0) == [[END]]
    assert run(chain, num_beams=2, length_penalty=1.0) == [[A, END]]


@pytest.mark.parametrize("beams", [1, 2])
def test_text_that_never_ends_stops_at_the_limit(beams):
    assert run({START: {A: 1}, A: {A: 1}}, num_beams=beams) == [[A] * 8]


@pytest.mark.parametrize(
    ("size", "expected"), [(1, [A, B, END]), (2, [A, B, A, END]), (3, [A, B, A, B, END])]
)
def test_repeated_ngrams_are_blocked(size, expected):
    chain = {START: {A: 1}, A: {B: 0.9, END: 0.1}, B: {A: 0.9, END: 0.1}}
    assert run(chain, no_repeat_ngram_size=size) == [expected]


def test_exempt_tokens_may_repeat():
    chain = {START: {A: 1}, A: {B: 0.9, END: 0.1}, B: {A: 0.9, END: 0.1}}
    special = SpecialTokens((START,), END, PAD, repeatable=(B,))
    assert run(chain, special=special, no_repeat_ngram_size=2) == [[A, B, A, B, END]]


@pytest.mark.parametrize("settings", [{}, {"do_sample": True}, {"num_beams": 2}])
@pytest.mark.parametrize("after_a", [{END: 0.9, SEP: 0.1}, {A: 1}, {SEP: 1}])
def test_each_story_gets_its_number_of_sentences(settings, after_a):
    chain = {START: {A: 0.1, SEP: 0.9}, A: after_a, SEP: {END: 0.5, SEP: 0.4, A: 0.1}}
    rows = run(chain, rows=3, sentences=jnp.array([1, 2, 3]), **settings)
    assert [row.count(SEP) for row in rows] == [1, 2, 3]
    assert all((SEP, SEP) not in zip([SEP, *row], row, strict=False) for row in rows)


def test_no_two_sentences_start_alike():
    opening = {A: 0.6, B: 0.3, C: 0.1}
    chain = {START: opening, SEP: opening, A: {SEP: 1}, B: {A: 1}, C: {SEP: 1}}
    special = replace(SPECIAL, repeats_openings=False)
    (row,) = run(chain, 1, special, jnp.array([3]), max_new_tokens=12)
    assert row == [A, SEP, B, A, SEP, C, SEP, END]
    # A given sentence counts, by its first token alone.
    (row,) = run(chain, 1, special, jnp.array([3]), max_new_tokens=12, given=[B, A, SEP])
    assert row == [B, A, SEP, A, SEP, C, SEP, END]


@pytest.mark.parametrize("after_a", [{END: 0.9, SEP: 0.1}, {A: 1}, {SEP: 1}, {C: 1}])
def test_a_separator_of_two_tokens_is_written_whole(after_a):
    chain = {START: {A: 0.1, SEP: 0.5, C: 0.4}, A: after_a, SEP: {A: 1}, C: {SEP: 0.9, A: 0.1}}
    special = SpecialTokens((START,), END, PAD, (SEP, C))
    rows = run(chain, 3, special, jnp.array([1, 2, 3]), max_new_tokens=9)
    for count, row in enumerate(rows, 1):
        text = "".join({SEP: "(", C: ")", END: "."}.get(token, "w") for token in row)
        assert re.fullmatch(rf"(w+\(\)){{{count}}}\.?", text)


@pytest.mark.parametrize("settings", [{"do_sample": True}, {"num_beams": 2}])
def test_spare_room_and_a_quota_of_zero_change_no_text(settings):
    """These texts run into the limit, which is where the room would show."""
    chain = {START: {A: 0.5, SEP: 0.5}, A: {A: 0.6, B: 0.4}, B: {A: 1}, SEP: {A: 1}}
    free = run(chain, rows=6, **settings)
    held = run(chain, rows=6, sentences=jnp.full(6, 2), **settings)
    mixed = run(chain, rows=6, sentences=jnp.array([0, 0, 0, 2, 2, 2]), spare=5, **settings)
    assert mixed == free[:3] + held[3:] != held


def test_candidates_are_independent_draws_and_the_first_is_the_single_sample():
    chain = {START: {A: 0.5, B: 0.5}, A: {END: 1}, B: {C: 1}, C: {END: 1}}
    rows = run(chain, rows=2000, do_sample=True, candidates=3)
    assert rows[::3] == run(chain, rows=2000, do_sample=True)
    assert {tuple(row) for row in rows} == {(A, END), (B, C, END)}
    alike = [a == b == c for a, b, c in zip(rows[::3], rows[1::3], rows[2::3], strict=True)]
    assert np.mean(alike) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    "settings", [{"do_sample": True}, {"do_sample": True, "candidates": 2}, {"num_beams": 3}]
)
def test_dropping_finished_stories_and_growing_the_cache_change_no_text(settings):
    """Each story has a chain of its own, in the cache, and 70 of them make the batch shrink."""
    tables = np.random.default_rng(0).normal(size=(70, 7, 7)).astype(np.float32)
    keys, decoding, sizes = jax.random.split(jax.random.key(0), 70), Decoding(12, **settings), set()
    sentences = np.arange(70) % 3 + 1

    def step(ids, parents, index, cache):
        sizes.add(cache.slots.shape)
        slots = cache.slots.at[:, index].set(1)
        logits = jnp.take_along_axis(cache.tables, ids[..., None], axis=1)
        return logits * slots.sum(1)[:, None, None] / 4, cache._replace(slots=slots)

    @jax.jit
    def write(tables, keys, sentences):
        cache = Cache(jnp.zeros((len(keys), 0)), tables)
        return decode(step, cache, keys, Search.of(decoding), SPECIAL, sentences)

    together = write(tables, keys, sentences)
    assert {(70, 6), (70, 12), (35, 12)} <= sizes
    alone = [write(tables[n : n + 1], keys[n : n + 1], sentences[n : n + 1]) for n in range(70)]
    np.testing.assert_array_equal(together, np.concatenate(alone))


def test_asking_for_one_search_turns_the_other_off():
    sampling, beams = Decoding(8, do_sample=True, top_p=0.9), Decoding(8, num_beams=5)
    assert not sampling.override(num_beams=4).do_sample
    assert beams.override(top_p=0.5) == Decoding(8, do_sample=True, top_p=0.5)
    assert beams.override(top_k=3) == Decoding(8, do_sample=True, top_k=3)
    assert beams.override(top_k=0) == beams
    assert beams.override(strict_top_p=True) == Decoding(8, do_sample=True, strict_top_p=True)
    several = beams.override(candidates=4)
    assert several == Decoding(8, do_sample=True, candidates=4)
    assert several.override(num_beams=5) == beams
    for options in (
        *({"num_beams": 2, "top_p": 0.5}, {"top_p": 0}, {"temperature": 0}, {"beams": 1}),
        *({"num_beams": 2, "candidates": 2}, {"do_sample": False, "candidates": 2}),
        *({"candidates": 0}, {"top_k": -1}, {"top_k": 1.5}, {"top_k": 2, "num_beams": 2}),
        *({"min_new_tokens": -1}, {"min_new_tokens": 9}),
    ):
        with pytest.raises(UserError):
            sampling.override(**options)
