"""What raters are asked, and the key that says which system wrote what."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from common.base.cache import fingerprint
from common.base.errors import require

FORMAT_VERSION = 1


class Scheme(NamedTuple):
    stories: int
    """As many as its paper had rated."""
    answers: dict[str, str]
    """Each answer as it is stored, and as it is shown."""
    criteria: dict[str, str]


SCHEMES = {
    "pairwise": Scheme(  # EtriCA, section 4.5.
        150,
        {"A": "A is better", "tie": "No difference", "B": "B is better"},
        {
            "fluency": "Taken one at a time, are the sentences grammatical and clear?",
            "coherence": "Do the sentences follow from one another?",
            "relevance": "Does the story keep to its beginning?",
        },
    ),
    "scale": Scheme(  # SHGN, section 4.1.
        100,
        {"1": "1: poor", "2": "2: fair", "3": "3: good"},
        {
            "grammaticality": "Is it correct, fluent and natural?",
            "logicality": "Is it reasonable and coherent?",
            "relevance": "Does it belong to this story?",
        },
    ),
}


class Story(NamedTuple):
    context: str
    texts: Mapping[str, str]
    """Each system's continuation."""


Item = tuple[int, list[str]]
"""A story's index, and the systems whose texts are shown, in their order."""


def draw_items(
    available: int, systems: Sequence[str], scheme: str, stories: int | None, seed: int
) -> list[Item]:
    """Chooses among the `available` stories, and returns the items in the order of the page.

    In pairs, the first system meets each other one, and stands on the left half of the time.
    """
    rng, (first, *others) = random.Random(seed), systems
    count = min(stories or SCHEMES[scheme].stories, available)
    chosen = rng.sample(range(available), count)
    if scheme == "pairwise":
        require(others, "a pairwise study needs two systems or more")
        items = [
            (story, [first, other] if turn % 2 else [other, first])
            for other in others
            for turn, story in enumerate(rng.sample(chosen, count), rng.randrange(2))
        ]
    else:
        items = [(story, [name]) for story in chosen for name in systems]
    rng.shuffle(items)
    return items


def make_study(
    items: Sequence[Item], stories: Mapping[int, Story], systems: Sequence[str], scheme: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns what goes into the page, which names no system, and the key."""
    shown = [
        {"context": stories[story].context, "texts": [stories[story].texts[x] for x in names]}
        for story, names in items
    ]
    study = f"v{FORMAT_VERSION}-{fingerprint([scheme, shown])[:12]}"
    answers, criteria = (list(x.items()) for x in SCHEMES[scheme][1:])
    key = {
        "format_version": FORMAT_VERSION,
        "study": study,
        "scheme": scheme,
        "systems": list(systems),
        "items": [{"line": story + 1, "systems": names} for story, names in items],
    }
    return {"study": study, "answers": answers, "criteria": criteria, "items": shown}, key
