"""Reads what is to be compared: files of scores, and run folders."""

import functools
import logging
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common.base.cache import fingerprint
from common.base.cli import named_paths
from common.base.errors import UserError, require
from common.base.run_settings import read_training
from common.base.storage import METRICS, RUN_SETTINGS, SCORES
from common.scoring.perplexity import BOUND, token_perplexity_key
from common.scoring.report.columns import PLANS
from common.scoring.score_files import decoding_of, parse_json, read_scores
from common.scoring.scored import Scored
from common.scoring.signature import Signature
from common.text.files import read_text

log = logging.getLogger("storygen")

MetricLogger = list[dict[str, Any]]

_TOKENS = {"kind": "", "vocabulary": 0, "sha256": "", "reference_words": 0, "unknown_words": 0}


@dataclass(frozen=True, eq=False)
class Run:
    """One file of scores: one model or system, with one seed."""

    name: str
    source: Path
    """The argument that it came from: its file, or a run folder."""
    scores: dict[str, Any]
    scored: Scored | None
    signature: Signature
    training: dict[str, Any]
    """The training's `seed` and a hash of its other `settings`, where those are known."""
    shared_name: str | None = None
    """The name that the user gave to several arguments, to say that they are one system."""

    @property
    def warnings(self) -> list[str]:
        return [" ".join(text.split()) for text in self.scores.get("warnings", [])]

    @property
    def decoding_seed(self) -> int | None:
        return self.scores.get("decoding", {}).get("seed")

    @property
    def settings(self) -> dict[str, Any]:
        """How it was evaluated, but for the seed."""
        decoding = {key: x for key, x in decoding_of(self.scores).items() if key != "seed"}
        settings = {**decoding, "precision": self.scores.get("precision", "float32")}
        if settings.get("events") == "planned":
            settings.setdefault("planner", "graph")
        if "checkpoint" in self.scores:  # So it is never taken for a seed of the final model.
            settings["step"] = self.scores["checkpoint"]["step"]
        return settings

    @property
    def baselines(self) -> dict[str, dict[str, Any]]:
        """The scores of each trivial system, and of the trivial planner."""
        found = self.scores.get("baselines", {})
        plans = {x: self.scores[f"{x}_majority"] for x in PLANS if f"{x}_majority" in self.scores}
        return {**found, "commonest_triggers": plans} if plans else found

    @property
    def tokens(self) -> dict[str, Any]:
        """What the model's tokens are. Predictions and earlier releases' scores do not say."""
        return self.scores.get("tokens", {})

    @functools.cached_property
    def inputs(self) -> dict[str, str]:
        """What some scores depend on beside the predictions, as far as it is known."""
        found = {key: self.scores.get(key) for key in ("glove", "sentence_encoder")}
        found["bertscore"] = self.signature.bertscore
        if self.tokens and not token_perplexity_key(self.scores).endswith(BOUND):
            found[self.tokens["kind"]] = self.tokens["sha256"]
        for part in ("reference", "context", "events"):
            texts = self._texts(part)
            if part != "reference":  # The scores that read these ignore case and spacing.
                texts = ["".join(text.lower().split()) for text in texts]
            if any(texts):
                found[part] = fingerprint([unicodedata.normalize("NFC", text) for text in texts])
        return {key: value for key, value in found.items() if value}

    @functools.cached_property
    def misread_accents(self) -> bool:
        """Whether version 1 scored decomposed accents, which it took for other letters."""
        parts = "prediction", "reference", "context", "events"
        return self.signature.version == 1 and not all(
            unicodedata.is_normalized("NFC", text) for part in parts for text in self._texts(part)
        )

    def _texts(self, part: str) -> list[str]:
        values = [getattr(x, part) or "" for x in self.scored.outputs] if self.scored else []
        return [x if isinstance(x, str) else "|".join(x) for x in values]


def read_runs(arguments: Sequence[str]) -> tuple[list[Run], dict[str, MetricLogger]]:
    """Returns each set of scores, and each run folder's log."""
    runs, journals = [], {}
    for name, path, shared_name in _named(arguments):
        if path.name == METRICS:
            path = path.parent
        if not path.is_dir():
            runs.append(_read_run(name, path, path, shared_name))
            continue
        journals[name] = _read_journal(path / METRICS)
        files = sorted((path / SCORES).glob("*.json"))
        if not files:
            log.warning("%s has no scores yet; `evaluate --model` leaves them there", path)
        runs += sorted((_read_run(name, path, file, shared_name) for file in files), key=_rank)
    return runs, journals


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _named(arguments: Sequence[str]) -> list[tuple[str, Path, str | None]]:
    """Those that share a `NAME=` are numbered, and keep that name as well."""
    given = [x.split("=")[0] if "=" in x[1:] and not Path(x).exists() else "" for x in arguments]
    numbered, shared = list(arguments), []
    for index, name in enumerate(given):
        is_shared = name and given.count(name) > 1
        if is_shared:
            number = given[: index + 1].count(name)
            numbered[index] = f"{name}, run {number}{arguments[index].removeprefix(name)}"
        shared.append(name if is_shared else None)
    return [
        (name, path, name.rpartition(", run ")[0] if is_shared else None)
        for (name, path), is_shared in zip(named_paths(numbered).items(), shared, strict=True)
    ]


def _read_run(name: str, source: Path, file: Path, shared_name: str | None) -> Run:
    scores, scored = read_scores(file)
    try:
        signature = Signature.parse(scores["signature"])
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    warnings = scores.get("warnings", [])
    require(
        isinstance(warnings, list) and all(isinstance(text, str) for text in warnings),
        f"{file}: damaged: its warnings are not a list of sentences",
    )
    tokens = scores.get("tokens", _TOKENS)
    require(
        isinstance(tokens, dict) and all(type(tokens.get(x)) is type(_TOKENS[x]) for x in _TOKENS),
        f"{file}: damaged: its tokens must have {', '.join(_TOKENS)}",
    )
    training = scores.get("training") or read_training(file.with_name(f"{file.stem}.config.json"))
    folder = file.absolute().parent
    if not training and folder.name == SCORES and "decoding" in scores:
        training = read_training(folder.parent / RUN_SETTINGS)
    return Run(name, source, scores, scored, signature, training or {}, shared_name)


def _read_journal(file: Path) -> MetricLogger:
    require(file.exists(), f"{file.parent}: not a run folder, as it has no {file.name}")
    journal = []
    # A live run may be in the middle of its last line.
    for number, text in enumerate(read_text(file).split("\n")[:-1], 1):
        line = parse_json(text, file, number)
        require(
            isinstance(line, dict) and is_number(line.get("step")), f"{file}:{number}: has no step"
        )
        journal.append(line)
    return journal


def _rank(run: Run) -> tuple[int, bool, int, int]:
    """The first is the baseline, so checkpoints, other events and older scores come later."""
    has_other_events = run.settings.get("events", "reference") != "reference"
    step = run.settings.get("step", 0)
    return step, has_other_events, -run.signature.version, run.decoding_seed or 0
