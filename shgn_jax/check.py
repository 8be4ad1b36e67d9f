"""Tests an architecture, yours or ours, against the contract that every model keeps.

python -m shgn_jax.check --config configs/shgn_roc.py:tiny --config.model.architecture=mine.py:Mine
"""

from common.base import cli
from common.commands.flags import parse_checking_flags


def main(argv: cli.Arguments = None) -> None:
    args, config = parse_checking_flags(__doc__, argv, "configs/shgn_roc.py")
    # Here, so that --help is quick.
    from common.commands.contract import run_checks
    from shgn_jax.task import TASK

    run_checks(TASK, config, args.steps)


if __name__ == "__main__":
    cli.run(main)
