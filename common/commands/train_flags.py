"""The flags of `train`, for both models."""

import argparse

from ml_collections import ConfigDict

from common.base import cli
from common.base.config import default_workdir
from common.base.errors import require


def parse_training_flags(
    description: str | None, argv: cli.Arguments, usual_config: str
) -> tuple[argparse.Namespace, ConfigDict]:
    parser = cli.make_parser(description)
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config and variants>")
    parser.add_argument(
        "--compile-for",
        metavar="DEVICES",
        help="do not train: report the memory and cost on, say, h100:8, t4:1 or v5e:2x2",
    )
    cli.add_host_flags(parser)
    args, config = cli.parse_with_config(parser, argv, usual_config)
    has_hosts = args.distributed or args.coordinator or args.num_processes or args.process_id
    require(not (args.compile_for and has_hosts), "--compile-for runs on one host")
    args.workdir = args.workdir or default_workdir(args.config)
    return args, config
