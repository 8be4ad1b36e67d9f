"""On graphs small enough to work out by hand."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from common.text.forms import TextForm
from common.text.plans import format_plan, parse_plan
from common.text.story import Story
from etrica_jax.model_scores import trigger_prediction
from etrica_jax.planning.event_graph import EventGraph, StoryPath, trigger_of
from etrica_jax.planning.planner import Planner

FORM = TextForm("masked")


def path(context, events):
    return StoryPath.of(context, events.split(" | "), FORM)


def planner_of(*counted):
    stories = [path(context, events) for count, context, events in counted for _ in range(count)]
    return Planner(EventGraph.from_json(EventGraph.of(stories).to_json()))


def shares(planner, context, event, draws=1500):
    rng, start = np.random.default_rng(0), path(context, event)
    counts = Counter(planner.walk(start, 1, rng)[0] for _ in range(draws))
    return {event: count / draws for event, count in counts.items()}


def test_edges_are_taken_by_their_counts():
    planner = planner_of((30, "A.", "woke | ate"), (10, "A.", "woke | ran"))
    assert shares(planner, "A.", "woke") == pytest.approx({"ate": 0.75, "ran": 0.25}, abs=0.04)


def test_an_unseen_event_backs_off_to_its_trigger_and_then_to_all_edges():
    stories = "lost dog | searched", "lost job | cried", "won | ran"
    planner = planner_of(*zip((1000, 2000, 3000), ["A."] * 3, stories, strict=True))

    def after(event):
        chances = planner.chances(planner.relevance([]), event, 1.0)
        return np.add.reduceat(chances, [0, 1000, 3000])

    overall = np.array([1, 2, 3]) / 6
    trigger = ([1000, 2000, 0] + 3000 * overall) / 6000
    assert after("juggled") == pytest.approx(overall)
    assert after("n't lost hat") == pytest.approx(trigger)
    assert after("lost dog") == pytest.approx(([1000, 0, 0] + 1000 * trigger) / 2000)


def test_the_context_chooses_among_edges():
    planner = planner_of(
        (5, "It was late. The cake smelled.", "was | baked"), (95, "A storm came.", "was | hid")
    )
    # The five like stories get a fifth of all counts on top: each counts 4.8, and the others 0.8.
    baked = 5 * 4.8**3 / (5 * 4.8**3 + 95 * 0.8**3)
    assert shares(planner, "Two cakes.", "was")["baked"] == pytest.approx(baked, abs=0.03)
    assert shares(planner, "Unheard of.", "was")["baked"] == pytest.approx(0.05, abs=0.03)


def test_events_about_a_stranger_are_rare():
    planner = planner_of((50, "A.", "was | met Mary"), (50, "A.", "was | hid"))
    assert shares(planner, "Tom ran.", "was")["hid"] > 0.99
    assert shares(planner, "Sue ran.", "was")["met [FEMALE]"] == pytest.approx(0.5, abs=0.04)


def test_repeats_are_damped():
    planner = planner_of((90, "A.", "ran | ran"), (10, "A.", "ran | fell"))
    assert shares(planner, "A.", "ran")["fell"] > 0.95


def test_a_walk_never_dead_ends():
    plan = planner_of((1, "...", "woke | ate")).walk(path("?", "?"), 40, np.random.default_rng(0))
    assert plan == ["ate"] * 40


def test_the_usual_length_is_the_commonest():
    assert planner_of((1, "A.", "a | b"), (2, "A.", "a | b | c | d")).usual_length == 3


def test_trigger_prediction_beside_frequency():
    planner = planner_of((3000, "A.", "ran | fell"), (1000, "A.", "sang | won"))
    writer = SimpleNamespace(planner=planner, codec=SimpleNamespace(form=FORM))
    given = {"He ran.": "fell over", "He sang.": "won", "He slept.": "snored", "She ran.": "fell"}
    stories = [Story((context,), "test", (event,)) for context, event in given.items()]
    scores = trigger_prediction(writer, stories)
    assert scores["trigger_unseen"] == 25
    assert (scores["trigger_accuracy"], scores["trigger_majority"]) == (75, 50)
    assert scores["trigger_unigram_ppl"] == pytest.approx((0.75 * 0.25 * 0.75) ** (-1 / 3))
    fell = (3000 + 1000 * (3000 + 3000 * 0.75) / 6000) / 4000
    won = (1000 + 1000 * (1000 + 3000 * 0.25) / 4000) / 2000
    assert scores["trigger_ppl"] == pytest.approx((fell * won * fell) ** (-1 / 3))


@pytest.mark.parametrize(
    ("event", "trigger"),
    [("turns out be", "turns"), ("n't notice", "notice"), ("isn't glad", "is"), ("Not", "not")],
)
def test_the_trigger(event, trigger):
    assert trigger_of(event) == trigger


@pytest.mark.parametrize("plan", [("ran off", "fell"), ("drew |", "fell"), ("|",)])
def test_a_shown_plan_reads_back(plan):
    assert parse_plan(format_plan(plan), "test") == plan
