"""The flags that say what to read."""

import argparse
from pathlib import Path
from typing import Any

from common.text.story import SPLITS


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
