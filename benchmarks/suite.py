"""Which contenders meet, and the ratios between them."""

import importlib.util
import logging
import math
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from benchmarks.turns import Contender, in_fresh_process, take_turns
from benchmarks.work import Work

log = logging.getLogger("storygen")

# For each ratio: the contest, and the peer whose speed divides ours.
RATIOS = {
    "etrica_train_vs_torch": ("etrica_train", "torch"),
    "etrica_train_vs_torch_grouped": ("etrica_train", "torch_grouped"),
    "etrica_train_vs_torch_compiled": ("etrica_train", "torch_compiled"),
    "shgn_train_vs_torch": ("shgn_train", "torch"),
    "shgn_train_vs_torch_compiled": ("shgn_train", "torch_compiled"),
    "sample_vs_transformers": ("sample", "transformers"),
    "sample_vs_ctranslate2": ("sample", "ctranslate2"),
    "sample_vs_ctranslate2_int8": ("sample", "ctranslate2_int8"),
    "sample_vs_no_cache": ("few_samples", "no_cache"),
    "beam_vs_transformers": ("beam", "transformers"),
}
# The rows without a peer. These need the data libraries, and the last two the user's stories.
ALONE, ON_DATA = ["loader", "first_story", "varied_prompts", "whole_run"], ["prepare", "parsing"]
_FEW = 2
_OURS, _TORCH = "benchmarks.ours", "benchmarks.peers.pytorch"
_CTRANSLATE2 = "benchmarks.peers.ctranslate"


def default_rows(work: Work) -> list[str]:
    """CTranslate2 is the peer for CPUs, and `torch.compile` that for GPUs. A TPU has no peers."""
    rows = [name for name in RATIOS if ("ctranslate2" if work.on_gpu else "compiled") not in name]
    if work.platform == "tpu":
        rows = []
    return rows + ALONE if importlib.util.find_spec("spacy") else rows


def measure(
    work: Work, rows: Collection[str], turns: int, data: Path | None = None
) -> dict[str, Any]:
    wanted = [RATIOS[name] for name in RATIOS if name in rows]
    models = {_model(contest) for contest, _ in wanted}
    if "first_story" in rows or "varied_prompts" in rows:
        models.add("etrica")
    work.write_configs()
    for model in sorted(models):
        in_fresh_process("benchmarks.weights:write_weights", work, model)
    if any("ctranslate2" in name for name in rows):
        in_fresh_process(f"{_CTRANSLATE2}:convert", work)

    sections = "ratios", "ratio_spreads", "flop_shares", "contests", "failures"
    results: dict[str, Any] = {section: {} for section in sections}
    for contest in dict.fromkeys(contest for contest, _ in wanted):
        log.info("Contest: %s", contest)
        try:
            _hold(contest, work, rows, turns, results)
        except Exception as error:  # The other contests' minutes are not to be lost with it.
            log.exception("%s failed", contest)
            results["failures"][contest] = repr(error)
    for row in (row for row in (*ALONE, *ON_DATA) if row in rows):
        log.info("Row: %s", row)
        try:
            results |= _alone(row, work, turns, data)
        except Exception as error:
            log.exception("%s failed", row)
            results["failures"][row] = repr(error)
    return results


def _alone(row: str, work: Work, turns: int, data: Path | None) -> dict[str, Any]:
    if row == "loader":
        models = "etrica", "shgn"
        found = {x: in_fresh_process("benchmarks.loader:measure", work, x, turns) for x in models}
        return {figure: {x: found[x][figure] for x in models} for figure in found["etrica"]}
    function, *arguments = {
        "first_story": ("commands:first_story", work, turns),
        "varied_prompts": ("commands:varied_prompts", work),
        "whole_run": ("whole_run:measure", work, data),
        "prepare": ("commands:prepare", data),
        "parsing": ("parsing:stories_per_second", data),
    }[row]
    return {row: in_fresh_process(f"benchmarks.{function}", *arguments)}


def _hold(
    contest: str, work: Work, rows: Collection[str], turns: int, results: dict[str, Any]
) -> None:
    peers = {name: peer for name, (own, peer) in RATIOS.items() if own == contest and name in rows}
    contenders = {name: _contender(contest, name) for name in ("ours", *peers.values())}
    multipliers = _multipliers(work) if contest.endswith("train") else {}
    found = results["contests"][contest] = take_turns(work, contenders | multipliers, turns)
    ours = found["ours"]
    for name, peer in peers.items():
        _require_same_loss(ours, found[peer], name)
        each = [a / b for a, b in zip(ours["rates"], found[peer]["rates"], strict=True)]
        results["ratios"][name] = ours["median"] / found[peer]["median"]
        results["ratio_spreads"][name] = [min(each), max(each)]
    if multipliers:
        rate = max(found[name]["median"] for name in multipliers)
        results["flop_shares"][contest] = ours["median"] * ours["flops_per_story"] / rate


def _model(contest: str) -> str:
    return "shgn" if contest in ("shgn_train", "beam") else "etrica"


def _contender(contest: str, name: str) -> Contender:
    job = "train" if contest.endswith("train") else "generate"
    options: dict[str, Any] = {"model": _model(contest)}
    if name == "ours":
        return Contender(
            f"{_OURS}:{job}", options | {"count": _FEW} if "few" in contest else options
        )
    if name == "no_cache":
        return Contender(f"{_TORCH}:sample_without_cache", {"count": _FEW})
    if name.startswith("ctranslate2"):
        compute_type = "int8" if name.endswith("int8") else "float32"
        return Contender(
            f"{_CTRANSLATE2}:sample", {"compute_type": compute_type, "threads": cores()}
        )
    if name.startswith("torch_"):
        options[name.removeprefix("torch_")] = True
    return Contender(f"{_TORCH}:{job}", options)


def _multipliers(work: Work) -> dict[str, Contender]:
    """The bare rate of a feed-forward layer's product, in each library."""
    options = {"repeats": 2000 if work.on_gpu else 10}
    return {
        "jax_matmul": Contender(f"{_OURS}:multiply", options),
        "torch_matmul": Contender(f"{_TORCH}:multiply", options),
    }


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _require_same_loss(ours: dict[str, Any], peer: dict[str, Any], name: str) -> None:
    if "loss" in ours and not math.isclose(ours["loss"], peer["loss"], rel_tol=1e-4):
        raise RuntimeError(f"{name}: our loss is {ours['loss']}, but the peer's is {peer['loss']}")
