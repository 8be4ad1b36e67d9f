"""The way back from a corpus' form to text for people."""

import os
import random
import re
import subprocess
import sys

import pytest

from benchmarks.round_trip import read_stories, round_trip
from common.text.capitals import learn_casing
from common.text.cast import NEW_NAMES, unmask_plan
from common.text.forms import FORMS, TextForm
from common.text.names import FEMALE, MALE

CASING = learn_casing(["So he saw the rose and a lion will bill us, very late."])
MASKED, LOWER = TextForm("masked", CASING), TextForm("lower", CASING)


@pytest.mark.parametrize("form", [MASKED, LOWER])
@pytest.mark.parametrize(
    "text",
    [
        "He didn't go, and I can't, won't and cannot. They're gonna say we've lied.",
        'She said, "It is late. Go home!" He ("the boss") left.',
        "The boys' dog cost $4.50, or 5% of £90, at 9:30.",
        "He won the #1 prize [sic] for 'best pie' at 5 p.m. sharp.",
        'It was 6" long.',
        "Gimme that, Mr. Okafor.",
        "[WP] he wrote.",
    ],
)
def test_marks_come_back_without_a_prompt(form, text):
    assert form.to_ordinary(form.to_corpus(text)) == text


@pytest.mark.parametrize("form", [MASKED, LOWER])
@pytest.mark.parametrize(
    "name", ["McKenzie", "DeShawn", "José", "O'Brien", "O'Neal", "Mary-Jane", "Tom Scott", "Zoë"]
)
def test_a_name_keeps_its_spelling(form, name):
    text = f"{name} fell. Then {name}'s dog licked {name}."
    assert form.to_ordinary(form.to_corpus(text), [f"{name} ran."]) == text


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Rose ran.", "Then Rose saw a rose."),
        ("Will ran.", "Then Will said he will go."),
        ("We ate at Taco Bell.", "We left Taco Bell."),
        ("We were VERY late.", "It was very late."),
        ("She got an iPhone.", "iPhone cases are dear."),
        ("It rained.", "She got a dog named Lion. She fed Lion."),
    ],
)
def test_capitals_follow_the_prompt_where_they_fit(prompt, expected):
    assert LOWER.to_ordinary(LOWER.to_corpus(expected), [prompt]) == expected


def test_pairs_of_words_are_learned():
    casing = learn_casing(["We saw New York."] * 2 + ["We saw new cars."] * 3 + ["A New Car."])
    assert {key: x for key, x in casing.items() if " " in key} == {"new york": "New York"}
    assert TextForm("lower", casing).to_ordinary("a new new york .") == "A new New York."


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("he left with n't it .", "He left with not it."),
        ("he left withn't it .", "He left with not it."),
        ("he did n't n't go .", "He didn't go."),
        ("he will n't , and can n't .", "He won't, and can't."),
        ("n't now .", "Not now."),
    ],
)
def test_a_stray_negation_joins_no_word(raw, expected):
    assert MASKED.to_ordinary(raw) == expected


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "mask", ["[FEMALE]", "[FEMAL]", "[FEMALE", "FEMALE]", "[ FEMALE ]", "[ female ]", "FEMALE"]
)
def test_no_mask_is_shown(form, mask):
    found = TextForm(form).to_ordinary(f"I saw {mask} there. I met [FE", ["Sue ran."])
    assert found == "I saw Sue there. I met Sue"


def test_other_bracketed_text_stays():
    text = "[WP] [MALL] [male and female] [NEURAL] A neutral male."
    assert TextForm("natural").to_ordinary(text, ["A [NEURAL] net."]) == text


@pytest.mark.parametrize(
    ("prompt", "raw", "expected"),
    [
        ("Tom met Bob and Sue.", "[MALE] hugged [FEMALE] .", "Tom hugged Sue."),
        ("Tom met Bob.", "[MALE] told [MALE] . [MALE] left .", "Tom told Bob. Tom left."),
        ("Ann met Sue.", "she thanked [FEMALE] .", "She thanked Sue."),
        ("Tom has a son, Bob.", "his son [MALE] ran .", "His son Bob ran."),
        ("Sue met Tom.", "her friend [MALE] ran .", "Her friend Tom ran."),
        ("Tom ran.", "[MALE] wept because [MALE] lost .", "Tom wept because Tom lost."),
        ("Tom ran.", "[MALE] 's mom fed [MALE] .", "Tom's mom fed Tom."),
        ("Chris ran.", "[MALE] fell .", "Chris fell."),
        ("McKenzie ran.", "[FEMALE] fell .", "McKenzie fell."),
        ("Dinner was late.", "[FEMALE] fell .", "F fell."),
        ("Tom ran.", "[MALE] and [MALE] sat .", "Tom and (?!Tom)M sat."),
        ("Sue ran.", "she met a girl named [FEMALE] .", "She met a girl named F."),
        ("I met a boy named Bob.", "a man named [MALE] came .", "A man named M came."),
        ("Tom ran.", "his dog [MALE] ran . his dog [MALE]", r"His dog (?!Tom)M ran. His dog \1"),
        ("Chris ran.", "[MALE] saw [NEUTRAL] .", "M saw Chris."),
        ("It rained.", "[FEMALE] saw [MALE] . [FEMALE] hid .", r"F saw M. \1 hid."),
    ],
)
def test_each_person_keeps_one_name(prompt, raw, expected):
    """M and F stand for a new man's and a new woman's name."""
    new = {"M": NEW_NAMES[MALE], "F": NEW_NAMES[FEMALE]}
    pattern = re.sub(r"\b[MF]\b", lambda x: f"({'|'.join(new[x[0]])})", expected)
    for seed in range(40):
        assert re.fullmatch(pattern, MASKED.to_ordinary(raw, [prompt], seed))


def test_the_seed_and_the_prompts_choose_new_names():
    assert len({MASKED.to_ordinary(MALE, ["It rained."], seed) for seed in range(20)}) > 8
    assert len({MASKED.to_ordinary(MALE, [f"It rained {n} days."]) for n in range(20)}) > 8


@pytest.mark.slow
def test_new_names_are_the_same_in_every_process():
    code = "from common.text.cast import unmask; print(unmask('[MALE] and [MALE]', ['Hi.'], 3))"
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": x}
        )
        for x in "12"
    }
    assert len(outputs) == 1


def test_a_plan_has_the_storys_names_and_masks_back():
    plan = "asked [FEMALE] | told [MALE] | met [NEUTRAL]"
    prompts = ["McKenzie saw Tom.", *plan.split(" | ")]
    raw = "[FEMALE] told [MALE] . [NEUTRAL] came ."
    for seed in range(20):
        shown = unmask_plan(plan, prompts, seed)
        woman, other = re.fullmatch(r"asked (\w+) \| told Tom \| met (\w+)", shown).groups()
        assert MASKED.to_ordinary(raw, prompts, seed) == f"{woman} told Tom. {other} came."
        assert MASKED.to_corpus(shown) == plan
    assert MASKED.to_corpus(unmask_plan("gave in [FEMALE]", ["April ran."])) == "gave in [FEMALE]"


def test_every_new_name_is_masked_as_its_kind():
    for mask, names in NEW_NAMES.items():
        assert {MASKED.to_corpus(f"in {name}") for name in names} == {f"in {mask}"}


def test_any_tokens_give_text_without_masks():
    pieces = (
        "[MALE] [FEMALE] [NEUTRAL] [MALE [ ] n't 's `` ' . , and named mr o he é İ ß 4 $".split()
    )
    rng = random.Random(0)
    for _ in range(1000):
        text, prompt = ("".join(rng.choices(pieces + [" "] * 20, k=14)) for _ in range(2))
        found = MASKED.to_ordinary(text, [prompt.replace("[MALE", "Tom").title()])
        assert not re.search(r"\[ ?(MALE|FEMALE|NEUTRAL)\b", found), text


def test_the_round_trip_is_counted_by_story():
    stories = [["We saw Texas."], ["Tom ran.", "Tom saw Texas."], ["It fell.", "Zelda saw Oz."]]
    assert round_trip(stories, held_out=2) == {
        "masked, given the first sentence": 0.5,
        "masked, given the whole story": 1.0,
        "lower, given the first sentence": 0.5,
        "lower, given the whole story": 1.0,
        "with a name that the first sentence lacks": 0.5,
    }


@pytest.mark.slow
def test_held_out_stories_come_back_as_often_as_documented(real_data):
    found = round_trip(read_stories(real_data / "roc/train.tsv"))
    assert found["masked, given the first sentence"] > 0.85
    assert found["lower, given the first sentence"] > 0.90
    assert found["masked, given the whole story"] > 0.94
    assert found["lower, given the whole story"] > 0.96
