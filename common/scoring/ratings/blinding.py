"""Puts all texts in one form, and finds what could still tell raters which system wrote one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from common.scoring.ratings.study import Story
from common.text.capitals import learn_casing
from common.text.forms import TextForm, join_tokens, lower
from common.text.names import MASK, mask_names
from common.text.sentences import ends_sentence, split_sentences

# A few contexts may have these only at the start of a sentence, where they look like names.
_NEVER_NAMES = {
    word: word
    for word in """a an the he she it we they you her my our their that there one and but so then
    when while after before at in on for to with all every last next now today yesterday will
    may""".split()
}


def _has(pattern: str) -> Callable[[str, str], object]:
    return lambda text, _: re.search(pattern, text)


_GIVEAWAYS: dict[str, Callable[[str, str], object]] = {
    "no text": lambda text, _: not text,
    "no capitals": lambda text, _: MASK.sub("", text).islower() and not MASK.match(text),
    "no final punctuation": lambda text, _: text and not ends_sentence(text),
    "spaces before full stops": _has(r"\w [.!?](?!\d)"),
    "spaces before commas": _has(r"\w ,"),
    "spaces around hyphens": _has(r"\w - \w"),
    "split clitics": _has(r"\w (?:n't|'s|'re|'ve|'ll|'d|'m)\b"),
    "curly quotes or long dashes": _has("[“”‘’—–]"),
    "name masks": _has(MASK.pattern),
    "special tokens or markup": _has(r"<[^<>\s]+>|\[[a-z]+\]|\*\*|@@|[▁Ġ]"),
    "the context repeated": lambda text, context: (
        _letters(context) and _letters(text).startswith(_letters(context))
    ),
}


def in_one_form(
    stories: Mapping[int, Story], contexts: Sequence[str], systems: Mapping[str, Sequence[str]]
) -> dict[int, Story]:
    """Returns the stories as ordinary text, with capitals and spacing that no system chose.

    Each text loses its own capitals and gets those that `contexts` teach. The texts of `systems`
    teach too if all have capitals; otherwise a rare name would be spelt well for one side only.
    """
    teachers = _cased(contexts)
    cased = [_cased(texts) for texts in systems.values()]
    if all(2 * len(texts) > len(contexts) for texts in cased):
        teachers += [text for texts in cased for text in texts]
    casing = learn_casing(sentence for text in teachers for sentence in split_sentences(text))
    return {line: _ordinary(story, casing) for line, story in stories.items()}


def giveaways(stories: Sequence[Story]) -> list[str]:
    """Returns a warning for each mark that one system never has, or has far less than another."""
    warnings = []
    for mark, has in _GIVEAWAYS.items():
        counts = {
            name: sum(bool(has(story.texts[name], story.context)) for story in stories)
            for name in stories[0].texts
        }
        least, most = min(counts.values()), max(counts.values())
        if least == 0 < most or most - least > len(stories) / 2:
            found = ", ".join(f"{count} of {name}" for name, count in counts.items())
            warnings.append(
                f"raters could tell the systems apart by texts with {mark}: "
                f"{found}, in {len(stories)} stories"
            )
    return warnings


def _ordinary(story: Story, casing: Mapping[str, str]) -> Story:
    # In a story about Bill, "bill" is his name, whatever it is in most others.
    words = re.findall(r"\w+", story.context)
    names = {word.lower(): word for word in words if mask_names(word) != word}
    form = TextForm("lower", {**casing, **names, **_NEVER_NAMES})

    def rewritten(text: str) -> str:
        text = join_tokens(unicodedata.normalize("NFC", text).replace("…", "..."))
        text = re.sub(r"\bcan not\b", "cannot", form.to_corpus(text))  # Treebank tokens split it.
        return form.to_ordinary(text, [story.context])

    # All systems share the context, so it can keep the capitals that it has.
    context = join_tokens(story.context) if _cased([story.context]) else rewritten(story.context)
    return Story(context, {name: rewritten(text) for name, text in story.texts.items()})


def _cased(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if text != lower(text)]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).lower()
