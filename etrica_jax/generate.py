"""Writes the rest of a story from its first sentence, and from given or planned events.

python -m etrica_jax.generate --model runs/roc --context "Tom lost his dog." --sentences 5
python -m etrica_jax.generate --model runs/roc \\
    --context "Tom lost his dog." --events "missed dog | heard bark | opened door | was happy"
"""

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed
from common.commands.flags import (
    add_decoding_flags,
    decoding_options,
    generate_parser,
    input_stories,
)
from etrica_jax import load
from etrica_jax.planning.extraction import plans_of


def main(argv: cli.Arguments = None) -> None:
    parser = generate_parser(__doc__, context="the first sentence")
    add = parser.add_argument
    add("--events", metavar='"A | B"', help="for --context: one a sentence (default: plan them)")
    add(
        "--sentences",
        type=cli.positive_int,
        metavar="N",
        help="plan this many after the first (default: as in training), and write exactly those",
    )
    add_decoding_flags(parser, has_events=True)
    args = parser.parse_args(argv)
    from common.base.hosts import join_hosts, write_results  # Here, so that --help is quick.

    join_hosts(args)

    options = {**decoding_options(args), "raw": args.raw, "sentences": args.sentences}
    require(
        args.events is None or not args.input,
        "--events goes with --context; a file holds its own events",
    )
    with claimed(args.output):
        stories = input_stories(args)
        writer = load(args.model, precision=args.precision, architecture=args.architecture)
    if not stories:
        lines = [writer.generate(args.context, args.events, **options)]
    else:
        plans = plans_of(writer.codec.trimming.shorten(stories, writer.codec.words))
        lines = writer.write(stories, [plan or None for plan in plans], **options)
    write_results(lines, args.output)


if __name__ == "__main__":
    cli.run(main)
