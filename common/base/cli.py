"""What every command shares: logs on standard error, mistakes as one message, the config flags."""

import argparse
import io
import logging
import os
import sys
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from common.base.config import load_config, variants_of
from common.base.errors import UserError, require

Arguments = Sequence[str] | None


def run(main: Callable[[], None]) -> None:
    """Runs a command's `main` with logging, and turns a user's mistake into one message."""
    log = logging.getLogger("storygen")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As in files, whatever the locale.
    try:
        main()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    module = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", None)
    return argparse.ArgumentParser(
        prog=module and f"python -m {module.removesuffix('.__main__')}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_host_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several hosts (run the same command on each)").add_argument
    add("--distributed", action="store_true", help="find the others, under Slurm or on a TPU pod")
    add("--coordinator", metavar="HOST:PORT", help="or else: where process 0 listens")
    add("--num-processes", type=positive_int, metavar="N", help="for --coordinator")
    add("--process-id", type=int, metavar="I", help="for --coordinator: from 0")


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading (a file in a usual layout needs neither)").add_argument
    add(
        "--fields",
        metavar="ROLE=NAME,...",
        help="the columns or keys to read, by name or position, as in context=prompt,ending=3. The "
        "roles are context, text, continuation, ending, events, prediction and reference",
    )
    add(
        "--layout",
        metavar="UNIT[:SEPARATOR]",
        help="in plain text, whether a story is a line, paragraph, section or file, and any mark "
        "between its parts, as in 'line:|||'",
    )


def named_paths(arguments: Sequence[str]) -> dict[str, Path]:
    """Returns the paths of `NAME=PATH` arguments by name.

    A path alone is named by its last part, unless another's is the same.
    """
    pairs = [
        x.split("=", 1) if "=" in x[1:] and not Path(x).exists() else ["", x] for x in arguments
    ]
    stems = [Path(os.path.abspath(x)).name if Path(x).is_dir() else Path(x).stem for _, x in pairs]
    named = {}
    for (name, path), stem in zip(pairs, stems, strict=True):
        name = name or (stem if stems.count(stem) == 1 else path)
        name = "".join(c if c.isprintable() else " " for c in name)
        require(name not in named, f"{name} is given twice")
        named[name] = Path(path)
    return named


def parse_with_config(
    parser: argparse.ArgumentParser, argv: Arguments, usual_config: str
) -> tuple[argparse.Namespace, ConfigDict]:
    """Adds `--config` and `--config.KEY=VALUE`, and returns the parsed flags and the config."""
    parser.epilog = _list_of_variants(usual_config)
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE[:VARIANT,...]",
        help="the settings; change any of them with --config.KEY=VALUE",
    )
    args, rest = parser.parse_known_args(argv)
    overrides = {}
    words = iter(rest)
    for word in words:
        require(word.startswith("--config."), f"unknown argument {word}")
        key, equals, value = word.removeprefix("--config.").partition("=")
        overrides[key] = value if equals else next(words, None)
        require(overrides[key] is not None, f"{word} needs a value")
    return args, load_config(args.config, overrides)


def _list_of_variants(config: str) -> str:
    lines = [f"variants of {config}:"]
    for name, values in variants_of(config).items():
        changes = " ".join(f"{key}={value}" for key, value in values.items())
        lines.append(f"  {name:22}{textwrap.shorten(changes, 76, placeholder=' ...')}")
    return "\n".join(lines)
