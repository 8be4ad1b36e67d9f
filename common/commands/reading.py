"""The flags that say what to read."""

import argparse
from pathlib import Path
from typing import Any

from common.base.cli import add_reading_flags
from common.base.errors import require, require_choice
from common.text.reading import STORY_ROLES, Reading
from common.text.splits import read_input
from common.text.story import SPLITS, Story


def add_input_flags(parser: argparse.ArgumentParser, group: Any = None) -> None:
    """`group` holds the alternatives to `--input`, if it has any."""
    (group or parser).add_argument(
        "--input",
        required=not group,
        type=Path,
        metavar="PATH",
        help="stories: a file, a folder of splits, or - for standard input",
    )
    parser.add_argument("--split", choices=SPLITS, help="for --input: only this split of it")
    add_reading_flags(parser)


def input_stories(args: argparse.Namespace) -> list[Story]:
    """Reads the stories that the flags name. Without `--input` there are none."""
    if not args.input:
        for flag in ("split", "fields", "layout"):
            require(not vars(args)[flag], f"--{flag} goes with --input")
        return []
    reading = Reading(args.fields, args.layout)
    for role in reading.named:
        require_choice("a role in --fields", role, STORY_ROLES)
    return read_input(args.input, args.split, reading)
