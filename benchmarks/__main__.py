"""Measures our speed beside the peers', on the same work, in turns.

python -m benchmarks --output benchmark.json
python -m benchmarks --only beam_vs_transformers
python -m benchmarks --only loader --only whole_run
python -m benchmarks --only prepare --data FOLDER
"""

import contextlib
import importlib.metadata
import json
import os
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.suite import ALONE, ON_DATA, RATIOS, cores, default_rows, measure
from benchmarks.turns import in_fresh_process
from benchmarks.work import Work
from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed, require_unclaimed, write_lines

_LIBRARIES = "jax", "flax", "torch", "torch-geometric", "transformers", "ctranslate2"


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    add, rows = parser.add_argument, [*RATIOS, *ALONE, *ON_DATA]
    add("--output", type=Path, metavar="FILE", help="write every figure here, as JSON")
    add("--only", action="append", choices=rows, metavar="NAME", help=", ".join(rows))
    add(
        "--turns", type=cli.positive_int, default=3, metavar="N", help="most timings of a contender"
    )
    add("--data", type=Path, metavar="PATH", help="stories, for prepare, parsing and whole_run")
    args = parser.parse_args(argv)
    only = set(args.only or ())
    require(args.data or only.isdisjoint(ON_DATA), "--only prepare and parsing need --data")
    require(
        not args.data or only & {*ON_DATA, "whole_run"},
        "--data goes with --only prepare, parsing or whole_run",
    )

    # Every contender inherits these. Without huge pages, much of a CPU's time goes on page faults.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    os.environ["OMP_NUM_THREADS"] = str(cores())
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    start, device = time.perf_counter(), in_fresh_process("benchmarks.ours:describe_device")
    require(device["platform"] != "tpu" or only.isdisjoint(RATIOS), "the peers do not run on a TPU")
    with claimed(args.output), tempfile.TemporaryDirectory() as folder:
        if args.data:  # Other processes read it.
            require_unclaimed(args.data)
        work = Work(Path(folder), device["platform"])
        results = measure(work, args.only or default_rows(work), args.turns, args.data)
    results |= {"machine": _machine(device), "minutes": (time.perf_counter() - start) / 60}
    write_lines(summary(results))
    if args.output:
        write_lines([json.dumps(results, indent=1)], args.output)
    require(not results["failures"], f"some contests failed: {results['failures']}")


def summary(results: dict[str, Any]) -> Iterator[str]:
    """Medians, each with the lowest and highest turn."""
    for name, ratio in results["ratios"].items():
        line = f"{name:34}{ratio:8.2f} x  ({_span(results['ratio_spreads'][name])})"
        contenders = results["contests"][RATIOS[name][0]]
        if "jax_matmul" in contenders:
            ours, peers = (contenders[f"{x}_matmul"]["median"] / 1e9 for x in ("jax", "torch"))
            line += f"  products: {ours:.0f} GFLOP/s in JAX, {peers:.0f} in PyTorch"
        yield line
    for contest, contenders in results["contests"].items():
        yield f"\n{contest}"
        for name, found in contenders.items():
            if name.endswith("matmul"):
                yield _line(name, [rate / 1e9 for rate in found["rates"]], "GFLOP/s")
            else:
                size = f", batches of {found['batch_size']}" if "batch_size" in found else ""
                memory = f", {found['peak_host_gib']:.1f} GiB of host memory"
                yield _line(name, found["rates"], "stories/s") + memory + size
        if contest in results["flop_shares"]:
            yield f"  useful FLOP/s: {results['flop_shares'][contest]:.0%} of the faster product's"
    for row in ("first_story", "varied_prompts", "prepare"):
        for name, values in results.get(row, {}).items():
            yield _line(f"{row} {name}", values, "")
    for model, rates in results.get("loader", {}).items():
        for size, rate in rates.items():
            seconds = results["choosing_shapes_seconds"][model][size]
            yield f"  {f'loader {model} {size}':32}{rate:8.0f} stories/s, shapes in {seconds:.2f} s"
    for part, seconds in results.get("whole_run", {}).items():
        yield f"  {f'whole_run {part}':32}{seconds:8.1f} s"
    for processes, rate in results.get("parsing", {}).items():
        yield f"  {f'parsing in {processes} processes':32}{rate:8.0f} stories/s"
    yield f"\n{json.dumps(results['machine'])}\n{results['minutes']:.1f} minutes"


def _line(name: str, values: list[float], unit: str) -> str:
    return f"  {name:32}{statistics.median(values):8.2f} {unit}  ({_span(values)})"


def _span(values: list[float]) -> str:
    return f"{min(values):.2f} to {max(values):.2f}"


def _machine(device: dict[str, str]) -> dict[str, Any]:
    machine = {"device": device["kind"], "processor": platform.machine(), "cores": cores()}
    with contextlib.suppress(OSError, IndexError):
        machine["processor"] = re.findall(
            r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()
        )[0]
    machine["allocator"] = os.environ["GLIBC_TUNABLES"]
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            machine[name] = importlib.metadata.version(name)
    return machine


if __name__ == "__main__":
    cli.run(main)
