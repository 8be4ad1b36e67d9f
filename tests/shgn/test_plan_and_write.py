import jax
import numpy as np
import pytest
import torch

from common.base.errors import UserError
from common.commands.contract import random_params
from shgn_jax.data.keywords import ending_keyword, rake_scores
from shgn_jax.models.plan_and_write import PlanAndWrite, PlanAndWriteConfig
from tests.shgn import luong
from tests.shgn.luong import SIZES, STORIES, TOKENIZER

MODEL = PlanAndWrite(PlanAndWriteConfig(**SIZES | {"layers": 1}))
TOLD = "tom bought red apples , and pears .", "the apples were sour ."


def test_a_word_scores_its_degree_over_its_frequency():
    expected = {"tom": 4, "bought": 4, "red": 4, "apples": 2.5, "pears": 1, "sour": 1}
    assert rake_scores(TOLD) == expected


@pytest.mark.parametrize(
    ("ending", "keyword"),
    [
        ("the apples were cheap .", "apples"),  # By its phrase in the context.
        ("he baked fresh pies .", "pies"),
        ("he baked fresh quinces .", "fresh"),
        ("it was nothing to him !", "nothing"),
        ("quinces !", None),
        ("", None),
    ],
)
def test_the_keyword_is_the_endings_best_known_word(ending, keyword):
    assert ending_keyword([*TOLD, ending], lambda word: word != "quinces") == keyword


def test_the_writer_learns_from_the_true_keyword_and_is_scored_on_the_planned_one():
    true = dict(zip(STORIES, map(TOKENIZER.id_of, ("cried", "wet", "cried")), strict=True))

    def read(params, name, ids):
        x = luong.embed(params, ids)
        forward, first = luong.lstm(params[name]["forward_0"], x)
        backward, second = luong.lstm(params[name]["backward_0"], x.flip(0))
        state = tuple(torch.cat(halves, 1) for halves in zip(first, second, strict=True))
        return state, {"words": torch.cat([forward, backward.flip(0)], 1)}

    def losses(params, story):
        ids = [n for x in story.sentences[:-1] for n in (*TOKENIZER.encode(x), TOKENIZER.end)]
        memory = read(params, "planner_encoder", ids)
        plan = luong.decode(params["planner"], params["planner_start"][None], *memory)
        logits = luong.logits(params["keywords"], plan)
        assert logits.argmax() != true[story]
        lm, words = (
            luong.ending_losses(params, story, *read(params, "writer_encoder", [*ids[:-1], x]))
            for x in (true[story], int(logits.argmax()))
        )
        return {"keyword": -logits.log_softmax(1)[:, true[story]], "lm": lm, "words": words}

    luong.assert_agrees(MODEL, losses)


def test_each_story_draws_its_keyword_from_the_planner_at_a_low_temperature():
    params, stories = random_params(MODEL), 400
    likely = [TOKENIZER.id_of("rain"), TOKENIZER.id_of("wet")]
    params["keywords"]["embedding"][:] = 0
    params["keywords"]["bias"][likely] = 10, 10 - 0.15 * np.log(3)  # Three to one.
    inputs = luong.batch_of(MODEL, [[0]] * stories)["inputs"]

    @jax.jit
    def starts(keys):
        model = MODEL.bind({"params": params})
        drawn = model.start(inputs, keys, 1).state.layers[0].cell
        each = model.encode_with(inputs["context"], np.resize(likely, (stories, 1)))
        return drawn[:, 0], each.layers[0].cell[:2, 0]

    drawn, each = starts(jax.random.split(jax.random.key(0), stories))
    has_keyword = np.isclose(drawn[:, None], each, atol=1e-6).all(-1)
    assert (has_keyword.sum(1) == 1).all()
    assert has_keyword[:, 0].mean() == pytest.approx(0.75, abs=0.07)


def test_an_odd_width_is_refused():
    with pytest.raises(UserError, match=r"model\.width is 5"):
        PlanAndWriteConfig(**SIZES | {"width": 5})
