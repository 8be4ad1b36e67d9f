"""Human evaluation: makes a blinded page for raters, and tallies the answers that they export.

storygen-ratings make Ours=ours.txt BART=bart.txt --contexts test.source --output rate.html
storygen-ratings tally --key rate.key.json answers-*.csv
"""

import argparse
import json
import logging
from pathlib import Path

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed, write_files, write_lines
from common.scoring.pages import render
from common.scoring.ratings.answers import read_answers, read_key
from common.scoring.ratings.blinding import giveaways, in_one_form
from common.scoring.ratings.study import SCHEMES, Story, draw_items, make_study
from common.scoring.ratings.tally import tally
from common.scoring.texts import aligned_texts, read_texts
from common.text.reading import Reading

log = logging.getLogger("storygen")


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    commands = parser.add_subparsers(required=True)

    make = commands.add_parser("make", help="write the page, and the key to keep from the raters")
    make.set_defaults(command=_make)
    add = make.add_argument
    add("systems", nargs="+", metavar="[NAME=]FILE", help="a text a line; the first meets the rest")
    add("--contexts", required=True, type=Path, metavar="FILE", help="the beginning of each story")
    add(
        "--scheme",
        choices=SCHEMES,
        default="pairwise",
        help="choose one of two texts, as for EtriCA (default), or rate 1 to 3, as for SHGN",
    )
    add("--stories", type=cli.positive_int, metavar="N", help="default: 150 pairwise, or 100")
    add("--seed", type=int, default=0, metavar="N", help="for the choice and the order")
    add("--as-given", action="store_true", help="keep each text's own capitals and spacing")
    add("--output", type=Path, default="ratings.html", metavar="FILE", help="the page")
    add("--key", type=Path, metavar="FILE", help="default: the page's name, as .key.json")
    cli.add_reading_flags(make)

    count = commands.add_parser("tally", help="print votes, kappa and the sign test, or means")
    count.set_defaults(command=_tally)
    add = count.add_argument
    add("answers", nargs="+", type=Path, metavar="FILE", help="one from each rater")
    add("--key", required=True, type=Path, metavar="FILE")
    add("--output", type=Path, metavar="FILE", help="default: standard output")

    args = parser.parse_args(argv)
    args.command(args)


def _make(args: argparse.Namespace) -> None:
    key_file = args.key or args.output.with_suffix(".key.json")
    paths, reading = cli.named_paths(args.systems), Reading(args.fields, args.layout)
    with claimed(args.output, key_file):
        contexts = read_texts(args.contexts, "context", reading)
        systems = {
            name: aligned_texts(x, args.contexts, contexts, "prediction", reading)
            for name, x in paths.items()
        }
    names = list(systems)
    items = draw_items(len(contexts), names, args.scheme, args.stories, args.seed)
    given = {n: Story(contexts[n], {x: systems[x][n] for x in names}) for n, _ in items}
    stories = given if args.as_given else in_one_form(given, contexts, systems)
    page, key = make_study(items, stories, names, args.scheme)
    if key_file.exists() and (kept := read_key(key_file)) != key:
        # Raters may be at work on this study already, so it must stay the study that it was.
        stories = given
        page, key = make_study(items, stories, names, args.scheme)
        require(
            kept == key,
            f"{key_file}: is the key of another study, whose answers need it; choose another name",
        )
        log.warning(
            "%s is the key of this study with its texts as given, so the page shows them that way "
            "again; for texts in one form, choose another name",
            key_file,
        )
    for warning in giveaways(list(stories.values())):
        log.warning("%s", warning)
    texts = {
        key_file: json.dumps(key, indent=1),
        args.output: render("ratings/page.html", study=page),
    }
    write_files({file: f"{text}\n" for file, text in texts.items()})
    log.info("Give raters %s (%d items), and keep %s", args.output, len(key["items"]), key_file)


def _tally(args: argparse.Namespace) -> None:
    with claimed(args.output):
        key = read_key(args.key)
        results = tally(key, *read_answers(args.answers, key))
    for warning in results["warnings"]:
        log.warning("%s", warning)
    write_lines([json.dumps(results, indent=1, ensure_ascii=False)], args.output)


def run() -> None:
    cli.run(main)
