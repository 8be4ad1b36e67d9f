"""Writes a split with its graphs, in the layout of Guan et al. (2019)."""

from dataclasses import replace

from common.data.codec import regrouped
from common.data.corpus import SplitFiles
from common.text.story import Story
from shgn_jax.data.codec import EndingCodec


def split_files(codec: EndingCodec, stories: list[Story], split: str) -> SplitFiles:
    """Returns the lines of the split's files, and the stories that they hold.

    Only a model that reads graphs has a file of them.
    """
    told = [story.sentences for story in stories]
    texts = regrouped(codec.form.to_corpus_many([x for own in told for x in own]), told)
    lines = {
        f"{split}.post": ["\t".join(sentences[:-1]) for sentences in texts],
        f"{split}.response": [sentences[-1] for sentences in texts],
    }
    if codec.graph_reader:
        graphs = codec.graph_reader.builder.build([sentences[:-1] for sentences in told])
        # In a folder of their own, or they would be taken for the split's stories.
        lines[f"graphs/{split}.jsonl"] = [graph.to_json() for graph in graphs]
    written = [
        replace(story, sentences=tuple(sentences), plan=None)
        for story, sentences in zip(stories, texts, strict=True)
    ]
    return SplitFiles(lines, written)
