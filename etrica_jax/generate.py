"""Writes the rest of a story from its first sentence and a plan of events.

python -m etrica_jax.generate --model runs/roc \\
    --context "Tom lost his dog." --events "missed dog | heard bark | opened door | was happy"
"""

from common import cli
from common.errors import require
from common.hosts import join_hosts, write_results
from common.inference.flags import generate_parser
from common.text.splits import read_input
from etrica_jax.extraction import plans_of
from etrica_jax.flags import add_writing_flags, writing_options
from etrica_jax.writer import StoryWriter


def main(argv: cli.Arguments = None) -> None:
    parser = generate_parser(__doc__, context="the first sentence")
    parser.add_argument("--events", metavar='"A | B"', help="for --context: one for each sentence")
    add_writing_flags(parser)
    args = parser.parse_args(argv)
    require(args.input or not args.split, "--split goes with --input")
    join_hosts(args)

    options = {**writing_options(args), "raw": args.raw}
    if args.input:
        require(args.events is None, "--events goes with --context; a file holds its own events")
        stories = read_input(args.input, args.split)
        writer = StoryWriter.load(args.model)
        lines = writer.write(
            stories, plans_of(writer.trimming.shorten(stories, writer.codec)), **options
        )
    else:
        require(args.events, '--context needs --events, such as "missed dog | heard bark"')
        lines = [StoryWriter.load(args.model).generate(args.context, args.events, **options)]
    write_results(lines, args.output)


if __name__ == "__main__":
    cli.run(main)
