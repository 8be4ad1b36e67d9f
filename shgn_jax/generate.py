"""Writes the ending of a story.

python -m shgn_jax.generate --model runs/shgn_roc --explain \\
    --context "Tom lost his dog. He looked all day. At night he heard a bark. He opened the door."
"""

import argparse
import json
from typing import Any

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed
from common.commands.flags import generate_parser, input_stories, run_generation
from shgn_jax import load
from shgn_jax.data.endings import context_of, unfinished


def main(argv: cli.Arguments = None) -> None:
    parser = generate_parser(__doc__, context="the story so far")
    add = parser.add_argument
    add("--drop-ending", action="store_true", help="for --input: leave each last sentence out")
    add(
        "--explain",
        action="store_true",
        help="write JSON lines, with the predicted sentiment and clue words, and the concepts "
        "most attended to",
    )
    run_generation(parser, argv, _write)


def _write(args: argparse.Namespace, **options: Any) -> list[str]:
    with claimed(args.output):
        if given := input_stories(args):
            stories = [unfinished(context_of(s, args.drop_ending), s.origin) for s in given]
        else:
            require(not args.drop_ending, "--drop-ending goes with --input")
            stories = [unfinished(args.context)]
        writer = load(
            args.model, precision=args.precision, architecture=args.architecture, step=args.step
        )
    if not args.explain:
        return writer.write(stories, **options)
    return [json.dumps(x, ensure_ascii=False) for x in writer.write_explained(stories, **options)]


if __name__ == "__main__":
    cli.run(main)
