"""What the two `evaluate` commands share."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common.cli import make_parser, output_path, positive_int, write_lines
from common.errors import require
from common.hosts import add_host_flags, is_first_host, join_hosts
from common.scoring.score import score_files
from common.text.splits import SPLITS


def evaluate_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description)
    system = parser.add_mutually_exclusive_group(required=True)
    system.add_argument("--model", metavar="DIR", help="a run folder or an exported model")
    system.add_argument("--predictions", type=Path, metavar="FILE", help="any system's text")
    add = parser.add_argument
    add("--references", type=Path, metavar="FILE", help="a line for each line of --predictions")
    add("--split", choices=SPLITS, default="test", help="for --model (default: test)")
    add("--limit", type=positive_int, metavar="N", help="for --model: the first N stories only")
    add(
        "--data",
        metavar="PATH",
        help="for --model: another folder of splits, or a file to score whole",
    )
    add("--save-predictions", type=output_path, metavar="FILE", help="keep what --model wrote")
    add("--output", type=output_path, metavar="FILE", help="write the scores here too, as JSON")
    add_host_flags(parser)
    return parser


def report(args: argparse.Namespace, evaluate_model: Callable[[], dict[str, Any]]) -> None:
    if args.predictions:
        require(args.references, "--predictions needs --references")
        for flag in ("limit", "data", "save_predictions"):
            require(not getattr(args, flag), f"--{flag.replace('_', '-')} goes with --model")
        scores = score_files(args.predictions, args.references)
    else:
        require(not args.references, "--references goes with --predictions; --model takes --data")
        join_hosts(args)
        scores = evaluate_model()
    if is_first_host():
        text = json.dumps(scores, indent=1)
        print(text)
        if args.output:
            write_lines([text], args.output)
