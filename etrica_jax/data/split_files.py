"""Writes a split with its events, in the layout of the paper's authors."""

from dataclasses import replace

from common.data.codec import regrouped
from common.data.corpus import SplitFiles
from common.text.plans import authors_plan
from common.text.sentences import split_sentences
from common.text.story import Story
from etrica_jax.data.codec import StoryCodec
from etrica_jax.planning.extraction import plans_of


def split_files(codec: StoryCodec, stories: list[Story], split: str) -> SplitFiles:
    """Returns the lines of the split's three files, and the stories that they hold."""

    def in_corpus_form(groups: list[tuple[str, ...]]) -> list[list[str]]:
        return regrouped(codec.form.to_corpus_many([x for own in groups for x in own]), groups)

    texts, plans = in_corpus_form([x.sentences for x in stories]), in_corpus_form(plans_of(stories))
    lines = {
        f"{split}.source.txt": [sentences[0] for sentences in texts],
        f"{split}.target.txt": [_joined(sentences[1:]) for sentences in texts],
        f"{split}_event.source.txt": list(map(authors_plan, plans)),
    }
    written = [
        replace(story, sentences=tuple(sentences), plan=tuple(plan))
        for story, sentences, plan in zip(stories, texts, plans, strict=True)
    ]
    return SplitFiles(lines, written)


def _joined(sentences: list[str]) -> str:
    """Joins with spaces, as the authors do, or with tabs where the borders would be lost."""
    text = " ".join(sentences)
    return text if split_sentences(text) == sentences else "\t".join(sentences)
