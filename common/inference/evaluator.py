"""Scores a system's text, and keeps the record. JAX is imported only where it is needed."""

import functools
import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from common.base.cache import fingerprint
from common.base.outputs import File, claimed, write_files
from common.base.storage import METRICS, MODEL, SCORES, stamp, write_whole
from common.inference.scorers import ScorerOptions
from common.scoring.output import Output, baselines
from common.scoring.score import Scorer
from common.scoring.score_files import (
    FORMAT_VERSION,
    decoding_of,
    parse_json,
    score_files,
    stories_file,
)
from common.scoring.scored import Scored
from common.scoring.tallies import Tallies, intervals, p_values
from common.scoring.texts import aligned_texts, listed_texts
from common.text.files import read_text
from common.text.lists import columns
from common.text.reading import Reading
from common.weights.card import CARD, with_scores

log = logging.getLogger("storygen")


class ModelResults(NamedTuple):
    """What a model wrote, and the scores that only a model can give."""

    outputs: list[Output]
    tallies: Tallies
    facts: dict[str, Any]


@dataclass(frozen=True)
class Evaluator(ScorerOptions):
    """Scores text, and saves the scores. Its fields are options of `evaluate`."""

    baselines: bool = False
    against: File | list[str] | None = None
    """Another system's predictions: their file, or the texts themselves."""
    save_predictions: File | None = None
    output: File | None = None
    fields: str | None = None
    layout: str | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.fields, self.layout)

    @classmethod
    def taken_from(cls, paper: str, options: dict[str, Any]) -> "Evaluator":
        """Returns the evaluator that `options` describe, and removes its own from them."""
        return cls(paper, **{f.name: options.pop(f.name) for f in fields(cls) if f.name in options})

    def claimed(self) -> AbstractContextManager[None]:
        """Checks the files that `save` will write. All inputs are to be read within this."""
        stories = self.output and stories_file(Path(self.output))
        return claimed(self.output, stories, self.save_predictions)

    def check(self, stories: int) -> None:
        """Finds what is wrong with the options before a model spends an hour writing."""
        _ = self._scorer, self._rival(stories)

    def record(
        self,
        outputs: Sequence[Output],
        tallies: Tallies | None = None,
        facts: dict[str, Any] | None = None,
    ) -> tuple[dict[str, Any], Scored]:
        """Returns all the scores. `tallies` and `facts` are those that only a model can give."""
        predictions, (scorer, vectors) = [output.prediction for output in outputs], self._scorer
        scored = scorer.score(outputs)
        scored.tallies.update(tallies or {})
        scores = {
            "count": len(outputs),
            "empty": sum(not text.strip() for text in predictions),
            **scored.values,
            **(facts or {}),
            **vectors,
        }
        scores["intervals"] = intervals(scored.tallies)
        if rival := self._rival(len(outputs)):
            other = scorer.score_instead(outputs, rival)
            scored.warnings.extend(f"In --against: {warning}" for warning in other.warnings)
            scores["against"] = {
                **other.values,
                "p_values": p_values(scored.tallies, other.tallies),
            }
        if self.baselines:
            scores["baselines"] = {
                name: scorer.score_instead(outputs, texts).values
                for name, texts in baselines(outputs).items()
            }
        for warning in scored.warnings:
            log.warning("warning: %s", warning)
        scores["warnings"] = scored.warnings
        scores["signature"] = str(scorer.signature(outputs))
        scores["predictions_sha256"] = fingerprint(predictions)
        return {**scores, **stamp(FORMAT_VERSION)}, scored

    def save(self, scores: dict[str, Any], scored: Scored, model: File | None = None) -> None:
        """Writes the files that were asked for, and keeps the scores in a run folder too."""
        if model:
            _keep_in_run(model, scores, scored)
        texts = score_files(Path(self.output), scores, scored) if self.output else {}
        written = "".join(f"{output.prediction}\n" for output in scored.outputs)
        if self.save_predictions:
            texts[Path(self.save_predictions)] = written
        printed = json.dumps(scores, indent=1) + "\n"
        write_files(texts, instead=printed + written if self.save_predictions else printed)

    def _rival(self, stories: int) -> list[str] | None:
        if self.against is None:
            return None
        if not isinstance(self.against, str | os.PathLike):
            _, texts = columns(predictions=range(stories), against=self.against)
            return listed_texts("against", texts)
        return self._read_once(
            Path(self.against), "the system being scored", range(stories), "against", self.reading
        )

    @functools.cached_property
    def _read_once(self) -> Callable[..., list[str]]:
        return functools.cache(aligned_texts)

    @functools.cached_property
    def _scorer(self) -> tuple[Scorer, dict[str, str]]:
        return self.build()


def _keep_in_run(model: str | os.PathLike[str], scores: dict[str, Any], scored: Scored) -> None:
    """Keeps the scores for the report and the card, if `model` is a run folder or in one."""
    from common.base.paths import is_remote  # Here, so that --help does not wait for fsspec.

    if is_remote(model):
        log.warning("Scores are not kept in a bucket's run folder; --output keeps them")
        return
    folder = Path(model).expanduser()
    run = folder.parent if folder.name == MODEL and not (folder / METRICS).exists() else folder
    if not (run / METRICS).exists():
        return
    (split,) = scores["data"]["stories"]
    digest = fingerprint([scores["signature"], decoding_of(scores)])[:8]
    if scores["precision"] != "float32":
        digest += f"-{scores['precision']}"
    if "checkpoint" in scores:
        digest += f"-step{scores['checkpoint']['step']}"
    try:
        (run / SCORES).mkdir(exist_ok=True)
        texts = score_files(run / SCORES / f"{split}-{digest}.json", scores, scored)
        for file, text in texts.items():
            write_whole(file, text)
        _update_card(run)
    except (OSError, ValueError, LookupError, TypeError) as error:  # Never at the scores' cost.
        log.warning("The run folder or its model card may lack these scores: %s", error)


def _update_card(run: Path) -> None:
    if (card := run / MODEL / CARD).exists():
        found = (parse_json(read_text(x), x) for x in sorted((run / SCORES).glob("*.json")))
        # The card is the final model's, so a checkpoint's scores have no place in it.
        if final := [x for x in found if "decoding" in x and "checkpoint" not in x]:
            write_whole(card, with_scores(card.read_bytes().decode(), final))
