"""Replaces first names with the masks of the EtriCA paper, using the 1990 US census' lists."""

import functools
import re
from pathlib import Path

import names as census

MASKS = MALE, FEMALE, NEUTRAL = "[MALE]", "[FEMALE]", "[NEUTRAL]"
MASK = re.compile(r"\[[A-Z]+\]")

# A name is neutral when at least this share of its bearers are of the rarer sex.
_NEUTRAL_SHARE = 1 / 60

# In the census, but in stories nearly always something else.
_NOT_NAMES = frozenset(
    """In My An So See Man Many Long Son Soon Love Young Song Else Sun Winter Spring Lady
    Season Hang Hung Star Miss Tiny Sang Sung Major Marry Numbers Carry Loan Ok King Queen
    Prince Princess Golden Fairy Manual Marine Royal Merry Junior Santa Easter Valentine
    Sunday America Asia China India Kenya Florida Maryland Nevada German Irish Paris Moon
    Bell January September Tuesday""".split()
)
# Names that are also ordinary words, where a capital letter alone proves nothing.
_ALSO_WORDS = frozenset(["Will", "May", "April", "June", "August", "Summer", "Autumn"])
_BEFORE_DATE = re.compile(
    r"\b(?:in|of|last|next|this|until|since|every|the|mid|late|early) $", re.I
)
_AFTER_AUXILIARY = re.compile(r" (?:I|you|he|she|it|we|they|the|\d+\w*)\b")
_PLACES = frozenset(
    """Virginia Georgia Carolina Dakota Montana Austin Dallas Denver Houston Orlando Charlotte
    Cleveland Savannah Sydney Israel Florence Venice""".split()
)
_BEFORE_PLACE = re.compile(r"\b(?:San|Santa|Los|Las|New|North|South|West|St\.?|Fort|Lake) $")
_PREPOSITION = re.compile(r"\b(?:in|from|near|(?:moved?|moving|trip|flew|drove) to) $", re.I)
_LOOKING_BACK = 12  # Characters.

_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b(?!['’]t\b| n't)")


@functools.cache
def _mask_of() -> dict[str, str]:
    def shares(sex: str) -> dict[str, float]:
        rows = Path(census.FILES[f"first:{sex}"]).read_text().splitlines()
        return {row.split()[0].title(): float(row.split()[1]) for row in rows}

    male, female = shares("male"), shares("female")
    lines = Path(__file__).with_name("more_names.txt").read_text().splitlines()
    masks = {name: x.split()[0] for x in lines if x.startswith(MASKS) for name in x.split()[1:]}
    for name in (male.keys() | female.keys()) - _NOT_NAMES:
        men, women = male.get(name, 0.0), female.get(name, 0.0)
        if min(men, women) >= _NEUTRAL_SHARE * (men + women):
            masks[name] = NEUTRAL
        else:
            masks[name] = MALE if men > women else FEMALE
    return masks


def _mask(match: re.Match[str]) -> str | None:
    word, text = match[0], match.string

    def follows(pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(text, max(match.start() - _LOOKING_BACK, 0), match.start()))

    if word not in _mask_of() or follows(_BEFORE_PLACE):
        return None
    if word in _PLACES and follows(_PREPOSITION):
        return None
    if word in _ALSO_WORDS and (follows(_BEFORE_DATE) or _AFTER_AUXILIARY.match(text, match.end())):
        return None
    return _mask_of()[word]


def mask_names(text: str) -> str:
    """Returns the text with a mask for each first name. Only capitalised words can be names."""
    return _CAPITALISED.sub(lambda match: _mask(match) or match[0], text)


def names_in(text: str) -> list[tuple[re.Match[str], str]]:
    """Returns each name that `mask_names` would replace, with its mask."""
    return [(match, mask) for match in _CAPITALISED.finditer(text) if (mask := _mask(match))]
