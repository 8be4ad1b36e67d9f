"""The public names, flags and config keys. `surface.txt` may gain lines, and never lose one."""

import contextlib
import importlib
import inspect
import io
import pkgutil
import re
from pathlib import Path

from common.base.config import flatten, load_config, variants_of
from etrica_jax.writer import StoryWriter
from shgn_jax.writer import EndingWriter

METHODS = (
    *(StoryWriter.generate, StoryWriter.generate_many, StoryWriter.log_likelihoods),
    *(EndingWriter.generate, EndingWriter.generate_many, EndingWriter.log_likelihoods),
    *(StoryWriter.plan, EndingWriter.draw),
)
SCRIPTS = {
    "storygen-report": ("common.scoring.report.command", []),
    "storygen-ratings make": ("common.scoring.ratings.command", ["make"]),
    "storygen-ratings tally": ("common.scoring.ratings.command", ["tally"]),
}


def signature(name, function):
    found = inspect.signature(function)
    plain = [x.replace(annotation=x.empty) for x in found.parameters.values()]
    return f"{name}{inspect.Signature(plain)}"


def flags(command, module, words=()):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        module.main([*words, "--help"])
    usage = text.getvalue().partition("\n\n")[0]
    return [f"{command} {flag}" for flag in re.findall(r"--[a-z-]+", usage)]


def surface():
    for package in ("etrica_jax", "shgn_jax"):
        files = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
        for name in (package, *(file.name for file in files)):
            module = importlib.import_module(name)
            for public in getattr(module, "__all__", ()):
                yield signature(f"{name}.{public}", getattr(module, public))
            if hasattr(module, "main"):
                yield from flags(name, module)
    yield from (signature(method.__qualname__, method) for method in METHODS)
    for script, (name, words) in SCRIPTS.items():
        yield from flags(script, importlib.import_module(name), words)
    for config in ("configs/roc.py", "configs/shgn_roc.py", "configs/wp.py"):
        yield from (f"{config} {key}" for key in flatten(load_config(config).to_dict()))
        yield from (f"{config}:{variant}" for variant in variants_of(config))


def test_the_public_surface_is_the_pinned_one():
    found = set(surface())
    pinned = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    assert found <= pinned
    for line in pinned - found:  # A signature may gain keyword-only arguments with defaults.
        star = "" if "*," in line else r", \*"
        extended = re.escape(line.removesuffix(")")) + star + r"(, \w+=[^,]+)+\)"
        assert any(re.fullmatch(extended, now) for now in found), line
