"""Scores a model on a split, or any system's stories against references.

python -m etrica_jax.evaluate --model runs/roc --split val --limit 500 --events planned
python -m etrica_jax.evaluate --predictions stories.txt --references test.target
"""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import Any

from common.base import cli
from common.base.errors import require, require_choice
from common.commands.evaluate import evaluate_parser, run_evaluation, score_lists
from common.commands.flags import add_decoding_flags
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.scorers import BART
from etrica_jax.planning import PLANNER_HELP, PLANNERS

__all__ = ["evaluate", "score"]

_EVENTS = "reference", "planned", "shuffled"


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    events: str = "reference",
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    one_sentence_per_event: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes each story from its first sentence and a plan, and scores the results.

    The `events` are its own (`reference`), those in another order (`shuffled`), or `planned`.
    The options are the command's other flags, such as `planner`, `output` and `top_p`.
    """
    from etrica_jax.task import TASK  # Here, so that scoring a file needs no JAX.

    require_choice("--events, with --model,", events, _EVENTS)
    is_planned = events == "planned"
    require(is_planned or not options.get("planner"), "--planner goes with --events planned")
    options |= {"events": events, "one_sentence_per_event": one_sentence_per_event}
    return TASK.evaluate(model, split, limit, data, seed=seed, batch_size=batch_size, **options)


def score(
    predictions: Iterable[str],
    references: Iterable[str],
    contexts: Iterable[str] | None = None,
    *,
    events: Iterable[str | Sequence[str]] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores any system's stories, and returns what the command prints for `--predictions`.

    Each list has an item for each story. A story's `events` are a list, or a string like "a | b".
    The options are the command's other flags, such as `metrics` and `baselines`; `against` is a
    list of another system's stories.
    """
    return score_lists("etrica", predictions, references, contexts, events, **options)


def main(argv: cli.Arguments = None) -> None:
    parser = evaluate_parser(__doc__)
    add = parser.add_argument
    add(
        "--events",
        help=f"for --model: {' or '.join(_EVENTS)} (default: reference); "
        "for --predictions: a file with a plan a line, as a | b",
    )
    add("--planner", choices=PLANNERS, help=f"for --events planned: {PLANNER_HELP}")
    add("--tokenizer", metavar="NAME", help=f"for the paper's subword scores (default: {BART})")
    add_decoding_flags(parser, has_events=True)
    args = parser.parse_args(argv)
    events = args.events or "reference"
    evaluate_model = functools.partial(evaluate, events=events, planner=args.planner)
    run_evaluation("etrica", parser, args, evaluate_model)


if __name__ == "__main__":
    cli.run(main)
