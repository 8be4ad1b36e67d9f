"""Draws candidate plans with either planner, and keeps one for each story."""

from collections.abc import Mapping, Sequence

import numpy as np
from tqdm.auto import tqdm

from common.inference.reranking import agreement, bare_words
from common.text.forms import TextForm
from common.text.story import Story
from etrica_jax.planning.event_graph import StoryPath
from etrica_jax.planning.extraction import extract_events
from etrica_jax.planning.learned import LearnedPlanner
from etrica_jax.planning.planner import Planner


def choose_plans(
    graph: Planner,
    learned: LearnedPlanner | None,
    form: TextForm,
    openings: Mapping[int, Story],
    length: int,
    seed: int,
    candidates: int,
) -> dict[int, list[str]]:
    """Returns `length` events for each opening, starting with those of its own plan.

    Of its candidates, that is the one that agrees most with the others. Its draws come from the
    seed and its key. The graph adds whatever events a learned plan lacks.
    """
    drafts = {
        place: [list(x.plan or ()) for _ in range(candidates)] for place, x in openings.items()
    }
    if learned:
        for place, drawn in learned.draw(openings, length, seed, candidates).items():
            for draft, events in zip(drafts[place], drawn, strict=True):
                draft += _unrepeated(list(map(form.to_corpus, draft)), events)
    short = [place for place, own in drafts.items() if min(map(len, own)) < length]
    firsts = extract_events([openings[place].sentences for place in short]) if short else []
    for place, first in tqdm(zip(short, firsts, strict=True), "Planning", len(short), delay=2):
        rng = np.random.default_rng([seed, place])
        for draft in drafts[place]:
            text = " ".join([*openings[place].sentences, *draft])
            start = StoryPath.of(text, [*first, *draft], form)
            draft += graph.walk(start, length, rng, len(draft), may_repeat=not learned)
    return {place: _most_typical(own) for place, own in drafts.items()}


def _unrepeated(begun: Sequence[str], events: Sequence[str]) -> list[str]:
    """Decoding bars a repeat, but a model can get round that with other tokens or a stray mark."""
    seen, kept = set(map(bare_words, begun)), []
    for event in events:
        words = bare_words(event)
        if words and words not in seen:
            seen.add(words)
            kept.append(event)
    return kept


def _most_typical(plans: Sequence[list[str]]) -> list[str]:
    if len(plans) == 1:
        return plans[0]
    return plans[int(agreement([" ".join(plan) for plan in plans]).argmax())]
