"""What the `train` command does with its flags, for either model."""

import argparse
import json

from ml_collections import ConfigDict

from common import ahead_of_time
from common.hosts import join_hosts, write_results
from common.runtime import choose_platform
from common.training.run import Assemble, train_and_export


def train_command(args: argparse.Namespace, config: ConfigDict, assemble: Assemble) -> None:
    if args.compile_for:
        placement = ahead_of_time.tpu_placement(config, args.compile_for)
        config = ahead_of_time.as_on_tpu(config)
        stages, prepared, *_ = assemble(config)
        for program in ahead_of_time.programs(config, stages, prepared.split("train"), placement):
            print(json.dumps(ahead_of_time.estimate(program)), flush=True)
    else:
        choose_platform(config.parallel.platform)
        join_hosts(args)
        write_results([train_and_export(config, args.workdir, assemble)])
