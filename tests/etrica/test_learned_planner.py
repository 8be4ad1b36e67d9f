"""The `planner` variant, the choice among plans, and their scores."""

import logging
import re
from types import SimpleNamespace

import numpy as np
import pytest
from ml_collections import ConfigDict

import etrica_jax
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.data.features import Collator
from common.inference.likelihood import story_losses
from common.text.forms import TextForm
from common.text.readers import read_stories
from common.text.story import Story
from etrica_jax import evaluate, generate
from etrica_jax.planning.choice import choose_plans
from etrica_jax.planning.event_graph import EventGraph, StoryPath
from etrica_jax.planning.extraction import plans_of
from etrica_jax.planning.planner import Planner
from etrica_jax.planning.scores import majority_scores, plan_tallies
from etrica_jax.task import TASK
from etrica_jax.train import train
from tests.support import batch_of, random_params, terms_of

FORM = TextForm("masked")
# Within each, the events start with different letters, as no two of a plan share a first token.
STORIES = [read_stories(resolve("@sample/train.tsv"))[n] for n in (0, 5, 2, 7)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It knows four stories by heart."""
    folder = tmp_path_factory.mktemp("planner")
    for split in ("train", "val"):
        (folder / f"{split}.tsv").write_text(
            "".join("\t".join(x.sentences) + "\n" for x in STORIES)
        )
    settings = {"data.path": str(folder), "model.dropout": 0.0, "stages.bart_share": 0.0}
    settings |= {"train.steps": 400, "train.batch_size": 4, "train.learning_rate": 1e-2}
    settings |= {"train.checkpoint_every": 400, "train.log_every": 100}
    return train(load_config("configs/roc.py:planner,no_sen,tiny", settings), folder / "run")


@pytest.fixture(scope="module")
def writer(run):
    return etrica_jax.load(run)


@pytest.fixture(scope="module")
def true_plans():
    return [list(map(FORM.to_corpus, plan)) for plan in plans_of(STORIES)]


@pytest.mark.parametrize("inputs", ["separate", "joined", "context", "events"])
def test_the_loss_is_that_of_writing_the_plan_from_the_first_sentence_alone(inputs):
    config = load_config("configs/roc.py:planner,no_sen,tiny", {"model.inputs": inputs})
    (model, codec), plans = TASK.build(config), [["ran off", "fell"], ["was"], ["hid", "n't come"]]
    params, examples = random_params(model), codec.encode_many(STORIES[:3], plans)
    spelled = "</s>[EVENT_s] ran off[EVENT_sep] fell[EVENT_sep]</s>"
    assert codec.tokenizer.spell(examples[0]["plan"]) == spelled
    found = terms_of(model, params, batch_of(Collator(model, codec.special), examples, 2, 2))
    alone = [{"context": x["context"], "target": x["plan"]} for x in examples]
    collator = Collator(model.as_planner(), codec.plan_special)
    total, count = story_losses(collator, params, alone, 16).with_separators.sum(0)
    assert float(found["plan"].mean) == pytest.approx(total / count, rel=1e-5)


def test_the_model_plans_by_default_and_the_graph_on_request(writer, true_plans):
    assert [writer.plan(story.sentences[0], raw=True) for story in STORIES] == true_plans
    first = STORIES[0].sentences[0]
    assert any(
        writer.plan(first, planner="graph", seed=n, raw=True) != true_plans[0] for n in range(5)
    )


@pytest.mark.parametrize("planner", ["model", "graph"])
@pytest.mark.parametrize("sentences", [2, 9])
def test_a_begun_plan_is_finished_without_a_repeat(writer, true_plans, planner, sentences):
    begun = true_plans[0][1:2]  # What the model would say next is what it has just been given.
    plan = writer.plan(STORIES[0].sentences[0], sentences, events=begun, planner=planner, raw=True)
    assert plan[:1] == begun and len(set(plan)) == len(plan) == sentences


def test_the_command_finishes_a_plan_and_keeps_it_as_typed(run, true_plans, caplog, capsys):
    caplog.set_level(logging.INFO)
    context, *_ = STORIES[1].sentences
    typed = true_plans[1][0].capitalize()
    command = [f"--model={run}", f"--context={context}", "--sentences=4", "--raw"]
    generate.main([*command, f"--events={typed}"])
    (shown,) = re.findall(r"Plan for the input: (.*)", caplog.text)
    assert shown.split(" | ") == [typed, *true_plans[1][1:]]
    generate.main([*command, f"--events={shown}"])
    first, again = capsys.readouterr().out.splitlines()
    assert first == again


def test_a_plan_depends_on_its_seed_and_place_and_not_on_the_other_stories(writer):
    opening = Story(("Nobody had seen such a zebra.",), "test")
    both = writer.plan_each({0: opening, 5: opening}, 12, 0, "model")
    assert writer.plan_each({5: opening}, 12, 0, "model")[5] == both[5] != both[0]
    assert writer.plan_each({5: opening}, 12, 1, "model")[5] != both[5]


def test_evaluate_scores_either_planners_plans(run):
    options = {"split": "val", "events": "planned"}
    learned, graph = (evaluate.evaluate(run, planner=x, **options) for x in (None, "graph"))
    assert (learned["decoding"]["planner"], graph["decoding"]["planner"]) == ("model", "graph")
    assert learned["plan_rouge1"] == learned["plan_triggers"] == 100 > graph["plan_rouge1"]
    assert learned["plan_triggers_majority"] == graph["plan_triggers_majority"] < 100
    assert "trigger_ppl" in graph.keys() - learned.keys()
    with pytest.raises(UserError, match="--planner goes with --events planned"):
        evaluate.evaluate(run, planner="model")


def test_an_architecture_that_cannot_plan_says_so():
    with pytest.raises(UserError, match="this architecture does not learn to plan"):
        TASK.build(load_config("configs/roc.py:planner,gpt2,tiny"))


def test_a_config_from_before_the_planner_builds_the_same_model():
    config = load_config("configs/roc.py:tiny")
    earlier = config.to_dict()
    del earlier["model"]["plan_weight"]
    assert TASK.build(ConfigDict(earlier))[0] == TASK.build(config)[0]


def test_one_event_is_added_to_a_long_plan(writer):
    begun = [f"ran {place}" for place in "home off far up down in out on".split()]
    *given, added = writer.plan(STORIES[0].sentences[0], 9, events=begun)
    assert given == begun and added not in begun


def chosen(drafts, length, begun=None):
    chains = [["woke", "ate"]] * 50_000 + [["woke", "walked"]]
    graph = Planner(EventGraph.of([StoryPath(["a"], chain) for chain in chains]))
    learned = SimpleNamespace(draw=lambda *_: {0: drafts})
    openings = {0: Story(("He woke.",), "test", begun)}
    return choose_plans(graph, learned, FORM, openings, length, 0, len(drafts))[0]


def test_of_several_plans_the_one_most_like_the_others_is_kept():
    drafts = [["flew kite", "won"], ["baked cake", "burnt"], ["baked cake", "ate"], ["ran", "ate"]]
    assert chosen(drafts, 2) == ["baked cake", "ate"]


def test_the_graph_makes_up_for_a_repeat_that_decoding_let_through():
    assert chosen([["ate", "met [FEMALE]"]], 3, ("met Sue",)) == ["met Sue", "ate", "walked"]


@pytest.mark.parametrize("again", ["ate-", "ate .", "Ate", "-"])
def test_a_mark_or_a_capital_makes_no_new_event(again):
    assert chosen([["ate", again]], 3, ("met Sue",)) == ["met Sue", "ate", "walked"]


def test_plan_scores_by_hand():
    plans = [["went store", "bought milk"], ["n't go", "was"]]
    references = [["bought milk", "goes", "store"], ["was happy", "going"]]
    found = {name: x[:, 0] for name, x in plan_tallies(plans, references).items()}
    np.testing.assert_allclose(found["plan_rouge1"], [200 * 3 / 8, 200 * 2 / 6])
    np.testing.assert_allclose(found["plan_rouge2"], [200 * 1 / 3, 0])
    np.testing.assert_allclose(found["plan_triggers"], [200 * 1 / 5, 200 * 2 / 4])


def test_neighbouring_events_make_no_pair_and_unlike_plans_score_nothing():
    assert plan_tallies([["ran", "fell"]], [["ran", "fell"]])["plan_rouge2"][0, 0] == 0
    assert not any(x[0, 0] for x in plan_tallies([["ran", "fell"]], [["sang", "won"]]).values())


def test_the_frequency_baseline_is_the_commonest_triggers():
    chains = [["woke", "ran far", "was ill"], ["woke", "was", "ran"], ["woke", "was sad", "hid"]]
    graph = Planner(EventGraph.of([StoryPath.of("A.", chain, FORM) for chain in chains]))
    assert graph.commonest_triggers() == ["was", "ran"]
    scores = majority_scores(["was", "ran"], [["was ill", "hid"]])
    assert scores == {"plan_rouge1_majority": 40, "plan_triggers_majority": 50}
