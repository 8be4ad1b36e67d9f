"""What the `train` command does with its flags, for either model."""

import argparse
import json

from ml_collections import ConfigDict

from common.ahead_of_time.programs import as_on_accelerator, programs
from common.ahead_of_time.report import estimate
from common.ahead_of_time.targets import Target
from common.base.hosts import join_hosts, write_results
from common.base.runtime import choose_platform
from common.training.run import Assemble, train_and_export


def train_command(args: argparse.Namespace, config: ConfigDict, assemble: Assemble) -> None:
    if args.compile_for:
        target = Target.named(args.compile_for, config.parallel.mode)
        config = as_on_accelerator(config, target.has_bfloat16)
        stages, prepared, *_ = assemble(config)
        for program in programs(config, stages, prepared.split("train"), target.placement):
            print(json.dumps(estimate(program, target)), flush=True)
    else:
        choose_platform(config.parallel.platform)
        join_hosts(args)
        write_results([train_and_export(config, args.workdir, assemble)])
