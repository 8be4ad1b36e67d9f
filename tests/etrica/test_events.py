import json

import pytest

from common.text.story import Story
from etrica_jax import events
from etrica_jax.planning.extraction import extract_events, plans_of


@pytest.mark.parametrize(
    ("sentence", "event"),
    [
        ("He missed his dog badly.", "missed dog"),
        ("He notices something strange on the curb.", "notices something"),
        ("He sees a dog outside.", "sees dog"),
        ("It turns out to be a stray dog.", "turns out be"),
        ("The thief was killed by the police.", "killed by police"),
        ("Bill does not drive.", "not drive"),
        ("he did n't drive the car .", "n't drive car"),
        ("[MALE] needed to get a car .", "needed get"),
        ("[FEMALE] thanked [MALE] and mike .", "thanked [MALE]"),
        ("Mike thanked [MALE].", "thanked [MALE]"),
        ("!", "!"),
    ],
)
def test_the_papers_examples_and_masked_text(sentence, event):
    assert extract_events([[sentence]]) == [(event,)]


def test_given_events_are_used_as_they_are():
    stories = [Story(("A.", "He sees a dog."), "a", plan) for plan in (None, ("Own words",), None)]
    assert plans_of(stories) == [("sees dog",), ("Own words",), ("sees dog",)]


def test_the_command_gives_an_event_for_every_sentence(write, capsys):
    events.main(["--input", str(write("a.txt", "He sees a dog. Bill does not drive."))])
    assert json.loads(capsys.readouterr().out) == {
        "sentences": ["He sees a dog.", "Bill does not drive."],
        "events": ["sees dog", "not drive"],
    }
