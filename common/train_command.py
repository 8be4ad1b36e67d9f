"""The `train` command, for either model."""

import json
from collections.abc import Callable, Sequence

from ml_collections import ConfigDict

from common import ahead_of_time, cli
from common.config import default_workdir
from common.data.prepared import Prepared
from common.errors import require
from common.hosts import add_host_flags, is_first_host, join_hosts
from common.runtime import choose_platform
from common.training.task import Stage


def train_command(
    description: str | None,
    argv: cli.Arguments,
    train: Callable[[ConfigDict, str], str],
    assemble: Callable[[ConfigDict], tuple[Sequence[Stage], Prepared, object]],
) -> None:
    parser = cli.make_parser(description)
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config and variants>")
    parser.add_argument(
        "--compile-for",
        metavar="TPU",
        help="do not train: report whether the config fits a TPU such as v5e:2x2, and its cost",
    )
    add_host_flags(parser)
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
    model = train(config, args.workdir or default_workdir(args.config))
    if is_first_host():
        print(model)
