"""Scores a model on a split, or any system's stories against references.

python -m etrica_jax.evaluate --model runs/roc --split val --limit 500
python -m etrica_jax.evaluate --predictions stories.txt --references test.target
"""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from common import cli
from common.data.corpus import Corpus
from common.data.roc import etrica_split
from common.hosts import is_first_host
from common.inference.evaluation import evaluate_parser, report
from common.inference.generation import DEFAULT_BATCH_SIZE
from common.inference.likelihood import likelihood
from common.scoring.score import score
from etrica_jax.extraction import plans_of
from etrica_jax.flags import add_writing_flags, writing_options
from etrica_jax.writer import StoryWriter


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | None = None,
    save_predictions: Path | None = None,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    one_sentence_per_event: bool = False,
    **decoding: Any,
) -> dict[str, Any]:
    """Writes each story from its first sentence and its own events, and scores the results."""
    writer = StoryWriter.load(model)
    settings = asdict(writer.decoding.override(**decoding))
    options: dict[str, Any] = {"seed": seed, "one_sentence_per_event": one_sentence_per_event}
    corpus = Corpus.to_score(data, writer.data["path"], etrica_split)
    stories = corpus.read(split, limit)
    plans = plans_of(stories)
    examples = list(map(writer.codec.encode, stories, plans))
    texts = writer.write(stories, plans, raw=True, batch_size=batch_size, **options, **decoding)
    if save_predictions and is_first_host():
        cli.write_lines(texts, save_predictions)
    return {
        **score(texts, [writer.codec.reference(story) for story in stories]),
        "ppl": likelihood(writer.task, writer.params, examples, batch_size)["ppl"],
        "decoding": settings | options,
        "data": corpus.record({split: stories}),
    }


def main(argv: cli.Arguments = None) -> None:
    parser = evaluate_parser(__doc__)
    add_writing_flags(parser)
    args = parser.parse_args(argv)
    options = {"data": args.data, "save_predictions": args.save_predictions}
    report(
        args,
        lambda: evaluate(args.model, args.split, args.limit, **options, **writing_options(args)),
    )


if __name__ == "__main__":
    cli.run(main)
