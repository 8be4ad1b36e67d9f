"""Writes the rest of a story from its first sentence, and from given or planned events.

python -m etrica_jax.generate --model runs/roc --context "Tom lost his dog." --sentences 5
python -m etrica_jax.generate --model runs/roc \\
    --context "Tom lost his dog." --events "missed dog | heard bark | opened door | was happy"
"""

import argparse
from typing import Any

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed
from common.commands.flags import generate_parser, input_stories, run_generation
from etrica_jax import load
from etrica_jax.planning import PLANNER_HELP, PLANNERS
from etrica_jax.planning.extraction import plans_of


def main(argv: cli.Arguments = None) -> None:
    parser = generate_parser(__doc__, context="the first sentence")
    add = parser.add_argument
    add("--events", metavar='"A | B"', help="for --context: one a sentence (default: plan them)")
    add(
        "--sentences",
        type=cli.positive_int,
        metavar="N",
        help="plan this many after the first (default: as in training), and write exactly those; "
        "with fewer --events, plan the rest",
    )
    add("--planner", choices=PLANNERS, help=PLANNER_HELP)
    run_generation(parser, argv, _write, has_events=True)


def _write(args: argparse.Namespace, **options: Any) -> list[str]:
    options |= {"sentences": args.sentences, "planner": args.planner}
    require(
        args.events is None or not args.input,
        "--events goes with --context; a file holds its own events",
    )
    with claimed(args.output):
        stories = input_stories(args)
        writer = load(
            args.model, precision=args.precision, architecture=args.architecture, step=args.step
        )
    if not stories:
        return [writer.generate(args.context, args.events, **options)]
    plans = plans_of(writer.codec.trimming.shorten(stories, writer.codec.words))
    return writer.write(stories, [plan or None for plan in plans], **options)


if __name__ == "__main__":
    cli.run(main)
