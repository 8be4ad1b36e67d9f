"""Scores a model on a split or on Story Cloze, or any system's endings against references.

python -m shgn_jax.evaluate --model runs/shgn_roc --split val --limit 1000
python -m shgn_jax.evaluate --model runs/shgn_roc --cloze cloze_test_val.csv
python -m shgn_jax.evaluate --predictions endings.txt --references test.response
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed, write_files
from common.base.storage import stamp
from common.commands.evaluate import evaluate_parser, refuse_all_but, run_evaluation, score_lists
from common.commands.flags import add_decoding_flags
from common.inference import DEFAULT_BATCH_SIZE
from common.scoring.score_files import FORMAT_VERSION, score_files
from common.text.readers import read_stories
from common.text.reading import Reading
from shgn_jax import load

__all__ = ["cloze", "evaluate", "score"]

_CLOZE_OPTIONS = "limit batch_size output precision fields layout architecture step".split()
_HOST_FLAGS = "distributed", "coordinator", "num_processes", "process_id"


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    swap_contexts: bool = False,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    **options: Any,
) -> dict[str, Any]:
    """Ends each story of the split, and scores the endings and the auxiliary heads.

    The options are the command's other flags, such as `precision`, `output` and `num_beams`.
    """
    from shgn_jax.task import TASK  # Here, so that scoring a file needs no JAX.

    options |= {"swap_contexts": swap_contexts, "seed": seed, "batch_size": batch_size}
    return TASK.evaluate(model, split, limit, data, **options)


def score(
    predictions: Iterable[str],
    references: Iterable[str],
    contexts: Iterable[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores any system's endings, and returns what the command prints for `--predictions`.

    Each list has an item for each story. The options are the command's other flags, such as
    `metrics` and `baselines`; `against` is a list of another system's endings.
    """
    return score_lists("shgn", predictions, references, contexts, None, **options)


def cloze(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    limit: int | None = None,
    *,
    batch_size: int = DEFAULT_BATCH_SIZE,
    output: str | os.PathLike[str] | None = None,
    precision: str = "auto",
    fields: str | None = None,
    layout: str | None = None,
    architecture: str | None = None,
    step: int | None = None,
) -> dict[str, Any]:
    """Scores how often the right ending is the likelier per token. A tie counts as half."""
    from common.base.hosts import is_first_host
    from common.base.runtime import computed_with
    from shgn_jax import model_scores

    require(limit is None or limit > 0, f"a limit of {limit} leaves no stories")
    with claimed(output):
        stories = read_stories(Path(data), Reading(fields, layout))[:limit]
        writer = load(model, precision=precision, architecture=architecture, step=step)
    scores = model_scores.cloze(writer, stories, batch_size)
    scores |= {**computed_with(writer.model.dtype), **stamp(FORMAT_VERSION)}
    if writer.checkpoint:
        scores["checkpoint"] = writer.checkpoint
    if output and is_first_host():
        write_files(score_files(Path(output), scores, None))
    return scores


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

    def evaluate_model(model: str, **options: Any) -> dict[str, Any]:
        if not args.cloze:
            return evaluate(model, swap_contexts=args.swap_contexts, **options)
        known = "model", "cloze", *_CLOZE_OPTIONS, *_HOST_FLAGS
        refuse_all_but(parser, args, known, "does not go with --cloze")
        return cloze(model, args.cloze, **{key: options[key] for key in _CLOZE_OPTIONS})

    run_evaluation("shgn", parser, args, evaluate_model)


if __name__ == "__main__":
    cli.run(main)
