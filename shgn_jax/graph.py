"""Prints each story's graph as one line of JSON, and draws the first.

python -m shgn_jax.graph --input stories.csv --drop-ending --conceptnet triples.tsv --svg graph.svg

An edge is a (source, target) pair, each an index among the nodes of its own type.
"""

import logging
from pathlib import Path

from common.base import cli
from common.base.outputs import claimed, write_lines
from common.commands.flags import add_input_flags, input_stories
from shgn_jax.data.endings import context_of
from shgn_jax.graphs.schema import GraphSettings

log = logging.getLogger("storygen")


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    add = parser.add_argument
    add_input_flags(parser)
    add("--drop-ending", action="store_true", help="leave each story's last sentence out")
    add(
        "--conceptnet",
        action="append",
        metavar="FILE",
        help="ConceptNet's dump or a file of triples; may be repeated. `download` fetches the dump",
    )
    add("--max-concepts", type=cli.positive_int, default=GraphSettings.max_concepts, metavar="N")
    add("--svg", type=Path, metavar="FILE", help="draw the first story's graph here")
    args = parser.parse_args(argv)
    # Here, so that --help is quick.
    from shgn_jax.graphs.drawing import draw
    from shgn_jax.graphs.knowledge import Knowledge
    from shgn_jax.graphs.story_graph import GraphBuilder

    with claimed(args.svg):
        stories = input_stories(args)
        contexts = [context_of(story, args.drop_ending) for story in stories]
        knowledge = Knowledge.index(",".join(args.conceptnet)) if args.conceptnet else None
    if knowledge is None:
        log.warning("There are no concepts without --conceptnet FILE or --conceptnet download")
    builder = GraphBuilder(GraphSettings(max_concepts=args.max_concepts), knowledge)
    for number, graph in enumerate(builder.build(contexts)):
        if args.svg and number == 0:
            write_lines([draw(graph)], args.svg)
        print(graph.to_json())


if __name__ == "__main__":
    cli.run(main)
