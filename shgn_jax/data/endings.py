"""Which of a story's sentences the model is given."""

from collections.abc import Sequence

from common.base.errors import require
from common.text.sentences import split_sentences
from common.text.story import Story


def context_of(story: Story, drop_ending: bool) -> tuple[str, ...]:
    """Every sentence, unless the layout or the user says that the last is the ending."""
    context = story.sentences[:-1] if story.ending_marked or drop_ending else story.sentences
    require(context, f"{story.origin}: has no sentence before its ending")
    return context


def unfinished(context: str | Sequence[str], origin: str = "the context") -> Story:
    """A story whose ending is still empty."""
    sentences = split_sentences(context) if isinstance(context, str) else context
    require(sentences and all(map(str.strip, sentences)), f"{origin} is empty, or a sentence is")
    return Story((*sentences, ""), origin)
