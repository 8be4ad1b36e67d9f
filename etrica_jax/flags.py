"""The decoding flags of EtriCA's `generate` and `evaluate`."""

import argparse
from typing import Any

from common.commands.flags import add_decoding_flags, decoding_options


def add_writing_flags(parser: argparse.ArgumentParser) -> None:
    add_decoding_flags(parser).add_argument(
        "--one-sentence-per-event",
        action="store_true",
        help="write exactly as many sentences as there are events",
    )


def writing_options(args: argparse.Namespace) -> dict[str, Any]:
    return {**decoding_options(args), "one_sentence_per_event": args.one_sentence_per_event}
