"""Scores a model on a split or on Story Cloze, or any system's endings against references.

python -m shgn_jax.evaluate --model runs/shgn_roc --split val --limit 1000
python -m shgn_jax.evaluate --model runs/shgn_roc --cloze cloze_test_val.csv
python -m shgn_jax.evaluate --predictions endings.txt --references test.response
"""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from common import cli
from common.data.corpus import Corpus
from common.data.examples import Example
from common.data.roc import shgn_split
from common.errors import UserError, require
from common.hosts import is_first_host
from common.inference.evaluation import evaluate_parser, report
from common.inference.flags import add_decoding_flags, decoding_options
from common.inference.generation import DEFAULT_BATCH_SIZE
from common.inference.likelihood import likelihood, story_losses
from common.scoring.score import score
from common.text.readers import read_stories
from shgn_jax.writer import EndingWriter


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | None = None,
    save_predictions: Path | None = None,
    swap_contexts: bool = False,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    **decoding: Any,
) -> dict[str, Any]:
    """Ends each story of the split, and scores the endings and the auxiliary heads."""
    writer = EndingWriter.load(model)
    settings = asdict(writer.decoding.override(**decoding))
    corpus = Corpus.to_score(data, writer.data["path"], shgn_split)
    stories = corpus.read(split, limit)
    task, examples, _ = encoding = writer.encode(stories)
    tokens = writer.write_tokens(encoding, seed=seed, batch_size=batch_size, **decoding)
    texts = [writer.codec.tokenizer.decode(row) for row in tokens]
    if save_predictions and is_first_host():
        cli.write_lines(texts, save_predictions)
    scores = score(texts, [writer.codec.form.to_corpus(story.sentences[-1]) for story in stories])

    means = likelihood(task, writer.params, examples, batch_size)
    scores["ppl"] = means["ppl"]
    if swap_contexts:
        swapped = likelihood(task, writer.params, _swapped(examples), batch_size)
        scores["ppl_swapped"] = swapped["ppl"]
    for head, feature in (("sentiment", "sentiment"), ("clue", "clues")):
        if head in means:
            counts = np.bincount(np.concatenate([e[feature] for e in examples]), minlength=1)
            scores[f"{head}_accuracy"] = 100 * means[f"{head}_accuracy"]
            scores[f"{head}_majority"] = 100 * float(counts.max() / max(counts.sum(), 1))
    return {
        **scores,
        "decoding": {**settings, "seed": seed},
        "data": corpus.record({split: stories}),
    }


def cloze(
    model: str | os.PathLike[str],
    path: Path,
    limit: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
) -> dict[str, Any]:
    """How often the right ending has the higher likelihood per token. A tie counts as half."""
    rights, wrongs = read_stories(path)[:limit], []
    for story in rights:
        if story.wrong_ending is None:
            raise UserError(f"{story.origin}: not a Story Cloze item, which has two endings")
        wrongs.append(replace(story, sentences=(*story.sentences[:-1], story.wrong_ending)))
    writer = EndingWriter.load(model)
    task, examples, _ = writer.encode(rights + wrongs)
    right, wrong = story_losses(task, writer.params, examples, batch_size).reshape(2, -1)
    return {"count": len(rights), "cloze_accuracy": 50 * float(np.mean(np.sign(wrong - right) + 1))}


def _swapped(examples: Sequence[Example]) -> list[Example]:
    """Each ending with the next story's context."""
    others = [*examples[1:], examples[0]]
    return [{**other, "target": own["target"]} for own, other in zip(examples, others, strict=True)]


def main(argv: cli.Arguments = None) -> None:
    parser = evaluate_parser(__doc__)
    add = parser.add_argument
    add("--cloze", type=Path, metavar="FILE", help="for --model: Story Cloze, instead of a split")
    add(
        "--swap-contexts",
        action="store_true",
        help="for --model: add ppl_swapped, each ending's perplexity after another story",
    )
    add_decoding_flags(parser)
    args = parser.parse_args(argv)
    require(
        args.model or not (args.cloze or args.swap_contexts),
        "--cloze and --swap-contexts need --model",
    )
    options = {name: getattr(args, name) for name in ("data", "save_predictions", "swap_contexts")}
    if args.cloze:
        require(
            not any(options.values()),
            "--cloze goes with none of --data, --save-predictions and --swap-contexts",
        )
        report(args, lambda: cloze(args.model, args.cloze, args.limit, args.batch_size))
    else:
        options |= decoding_options(args)
        report(args, lambda: evaluate(args.model, args.split, args.limit, **options))


if __name__ == "__main__":
    cli.run(main)
