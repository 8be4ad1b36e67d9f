"""The `train` command, for either model."""

import json

from common import ahead_of_time, cli
from common.config import default_workdir
from common.errors import require
from common.hosts import join_hosts, write_results
from common.runtime import choose_platform
from common.training.run import Assemble, train_and_export


def train_command(description: str | None, argv: cli.Arguments, assemble: Assemble) -> None:
    parser = cli.make_parser(description)
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config and variants>")
    parser.add_argument(
        "--compile-for",
        metavar="TPU",
        help="do not train: report whether the config fits a TPU such as v5e:2x2, and its cost",
    )
    cli.add_host_flags(parser)
    args, config = cli.parse_with_config(parser, argv)
    if args.compile_for:
        require(not (args.distributed or args.coordinator), "--compile-for runs on one host")
        placement = ahead_of_time.tpu_placement(config, args.compile_for)
        config = ahead_of_time.as_on_tpu(config)
        stages, prepared, _ = assemble(config)
        for program in ahead_of_time.programs(config, stages, prepared.split("train"), placement):
            print(json.dumps(ahead_of_time.estimate(program)), flush=True)
        return
    choose_platform(config.parallel.platform)
    join_hosts(args)
    workdir = args.workdir or default_workdir(args.config)
    write_results([train_and_export(config, workdir, assemble)])
