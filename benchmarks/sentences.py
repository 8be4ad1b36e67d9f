"""How many ROCStories a splitter recovers exactly, once their five sentences are joined.

python -m benchmarks.sentences --stories train.tsv

The file has a story's sentences between tabs. Its first half is for tuning, and the figures are on
the second. Other splitters are measured if they are installed: pysbd, syntok, blingfire, sentencex.
"""

import importlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import spacy

from common.base import cli
from common.text.forms import TextForm
from common.text.parser import PIPELINE
from common.text.sentences import ends_sentence, split_sentences

Splitter = Callable[[list[str]], Iterator[Sequence[str]]]


def held_out(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines[len(lines) // 2 :]]


def recovered(split: Splitter, stories: Sequence[Sequence[str]]) -> list[bool]:
    """Returns whether each story's borders were found, and no others. Spaces do not count."""

    def squeezed(sentences: Sequence[str]) -> list[str]:
        return ["".join(sentence.split()) for sentence in sentences if sentence.strip()]

    found = split([" ".join(story) for story in stories])
    return [squeezed(own) == squeezed(story) for own, story in zip(found, stories, strict=True)]


def ours(texts: list[str]) -> Iterator[Sequence[str]]:
    return map(split_sentences, texts)


def splitters(with_parser: bool) -> dict[str, Splitter]:
    def of_spacy(pipeline: spacy.Language) -> Splitter:
        return lambda texts: ([x.text for x in doc.sents] for doc in pipeline.pipe(texts))

    def of_library(name: str) -> Splitter:
        module = importlib.import_module("syntok.segmenter" if name == "syntok" else name)
        calls: dict[str, Callable[[str], Sequence[str]]] = {
            "pysbd": lambda text: module.Segmenter().segment(text),
            "syntok": lambda text: [
                "".join(token.value for token in sentence)
                for paragraph in module.analyze(text)
                for sentence in paragraph
            ],
            "blingfire": lambda text: module.text_to_sentences(text).split("\n"),
            "sentencex": lambda text: list(module.segment("en", text)),
        }
        return lambda texts: map(calls[name], texts)

    rules = spacy.blank("en")
    rules.add_pipe("sentencizer")
    found: dict[str, Splitter] = {"ours": ours, "spaCy's sentencizer": of_spacy(rules)}
    if with_parser:
        found["spaCy's parser"] = of_spacy(spacy.load(PIPELINE, enable=["tok2vec", "parser"]))
    for name in ("pysbd", "syntok", "blingfire", "sentencex"):
        if importlib.util.find_spec(name):
            found[name] = of_library(name)
    return found


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--stories", required=True, type=Path, metavar="FILE")
    parser.add_argument("--limit", type=int, help="use only this many of the held-out stories")
    parser.add_argument("--parser", action="store_true", help="add spaCy's parser, which is slow")
    args = parser.parse_args(argv)
    stories = held_out(args.stories)[: args.limit]
    masked = [list(map(TextForm("masked").to_corpus, story)) for story in stories]
    has_stops = [all(map(ends_sentence, story)) for story in stories]
    print(f"{len(stories)} stories, {sum(has_stops)} with a stop after every sentence")
    for name, split in splitters(args.parser).items():
        written, tokenised = recovered(split, stories), recovered(split, masked)
        with_stops = [right for right, stops in zip(written, has_stops, strict=True) if stops]
        shares = (f"{sum(x) / len(x):.2%}" for x in (written, with_stops, tokenised))
        print("{}: as written {}, those with stops {}, masked {}".format(name, *shares), flush=True)


if __name__ == "__main__":
    cli.run(main)
