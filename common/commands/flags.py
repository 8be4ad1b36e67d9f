"""The flags that the commands of both tasks share. Parsing them imports no JAX."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from common.base.cli import (
    Arguments,
    add_host_flags,
    add_reading_flags,
    make_parser,
    parse_with_config,
    positive_int,
)
from common.base.config import PRECISIONS, default_workdir
from common.base.errors import require, require_choice
from common.inference import DEFAULT_BATCH_SIZE, EXPORT_FORMATS, MODEL_HELP
from common.text.reading import STORY_ROLES, Reading
from common.text.splits import read_input
from common.text.story import SPLITS, Story


def add_input_flags(parser: argparse.ArgumentParser, group: Any = None) -> None:
    """Adds `--input` and its flags. `group` holds the alternatives to it, if it has any."""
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


def prepare_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description)
    about = "also write the splits, in the corpus' form, into this new or empty folder"
    parser.add_argument("--output", metavar="DIR", help=about)
    return parser


def parse_training_flags(
    description: str | None, argv: Arguments, usual_config: str
) -> tuple[argparse.Namespace, ConfigDict]:
    """Returns the flags of `train`, and the config that they name."""
    parser = make_parser(description)
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config and variants>")
    parser.add_argument(
        "--compile-for",
        metavar="DEVICES",
        help="do not train: report the memory and cost on, say, h100:8, t4:1 or v5e:2x2",
    )
    add_host_flags(parser)
    args, config = parse_with_config(parser, argv, usual_config)
    has_hosts = args.distributed or args.coordinator or args.num_processes or args.process_id
    require(not (args.compile_for and has_hosts), "--compile-for runs on one host")
    args.workdir = args.workdir or default_workdir(args.config)
    return args, config


def parse_checking_flags(
    description: str | None, argv: Arguments, usual_config: str
) -> tuple[argparse.Namespace, ConfigDict]:
    """Returns the flags of `check`, and their config, set to run on two simulated CPU devices."""
    parser = make_parser(description)
    about = "of training, to learn eight stories by heart (default: 400)"
    parser.add_argument("--steps", type=positive_int, default=400, metavar="N", help=about)
    args, config = parse_with_config(parser, argv, usual_config)
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")  # Before JAX starts.
    config.parallel.platform = "cpu"
    return args, config


def generate_parser(description: str | None, context: str) -> argparse.ArgumentParser:
    parser = make_parser(description)
    add = parser.add_argument
    add("--model", required=True, metavar="DIR", help=MODEL_HELP)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--context", metavar="TEXT", help=context)
    add_input_flags(parser, source)
    add("--output", type=Path, metavar="FILE", help="default: standard output")
    add("--raw", action="store_true", help="write in the corpus' form, which is what to score")
    add_loading_flags(parser)
    add_host_flags(parser)
    return parser


def run_generation(
    parser: argparse.ArgumentParser,
    argv: Arguments,
    write: Callable[..., list[str]],
    has_events: bool = False,
) -> None:
    """Parses the flags, and outputs the lines that `write(args, **options)` returns."""
    add_decoding_flags(parser, has_events)
    args = parser.parse_args(argv)
    from common.base.hosts import join_hosts, write_results  # Here, so that --help is quick.

    join_hosts(args)
    write_results(write(args, raw=args.raw, **decoding_options(args)), args.output)


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    about = "for a run: the checkpoint of this step (default: its model, or else its best so far)"
    parser.add_argument("--step", type=positive_int, metavar="N", help=about)
    about = "for a model of your own: its class. A model folder never runs code by itself"
    parser.add_argument("--architecture", metavar="MODULE:CLASS", help=about)


def add_loading_flags(parser: argparse.ArgumentParser) -> None:
    _add_model_flags(parser)
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="auto",
        help="of the model's products (default: auto, which is bfloat16 on accelerators with it)",
    )


def export_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description)
    parser.add_argument("--model", required=True, metavar="DIR", help=MODEL_HELP)
    parser.add_argument("--output", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--format",
        choices=EXPORT_FORMATS,
        default="transformers",
        help="transformers (the default) is for plain BART and GPT-2; storygen is for any model",
    )
    _add_model_flags(parser)
    return parser


def add_decoding_flags(parser: argparse.ArgumentParser, has_events: bool = False) -> None:
    group = parser.add_argument_group("decoding (the defaults are the model's, from its config)")
    add = group.add_argument
    add("--greedy", action="store_true", help="take the likeliest token each time")
    add("--do-sample", action=argparse.BooleanOptionalAction, help="draw tokens at random")
    add("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens; 0 for all")
    add("--top-p", type=float, metavar="P", help="sample from the likeliest tokens of this mass")
    about = "leave out the token that crosses --top-p, as EtriCA's authors do"
    add("--strict-top-p", action="store_true", default=None, help=about)
    add("--temperature", type=float, metavar="T", help="sample from the logits divided by this")
    add("--candidates", type=positive_int, metavar="N", help="draw N samples, and keep the best")
    add("--num-beams", type=int, metavar="N", help="beam search, if above 1")
    add("--length-penalty", type=float, metavar="X", help="above 0, beams favour longer text")
    add("--no-repeat-ngram-size", type=int, metavar="N", help="no N tokens in a row occur twice")
    add("--max-new-tokens", type=int, metavar="N", help="stop after this many tokens")
    add("--min-new-tokens", type=int, metavar="N", help="do not end before this many tokens")
    add("--prefix", metavar="TEXT", help="every text starts with this, and the model goes on")
    add("--seed", type=int, default=0, metavar="N", help="for sampling (default: 0)")
    add(
        "--batch-size",
        type=positive_int,
        default=DEFAULT_BATCH_SIZE,
        metavar="N",
        help=f"stories on each device (default: {DEFAULT_BATCH_SIZE})",
    )
    if has_events:
        about = "write exactly as many sentences as there are events"
        add("--one-sentence-per-event", action="store_true", help=about)


def decoding_options(args: argparse.Namespace) -> dict[str, Any]:
    """Returns the decoding flags as a writer's options, with None for those not given."""
    names = """do_sample top_k top_p strict_top_p temperature candidates num_beams length_penalty
        no_repeat_ngram_size min_new_tokens max_new_tokens prefix seed batch_size
        one_sentence_per_event"""
    options = {name: value for name, value in vars(args).items() if name in names.split()}
    if args.greedy:
        has_other_search = args.do_sample or (args.num_beams or 1) > 1
        require(not has_other_search, "--greedy goes with neither --do-sample nor --num-beams")
        options |= {"do_sample": False, "num_beams": 1}
    return options
