"""An evaluation's options, and the record that it leaves. JAX is imported only where needed."""

import functools
import json
import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from common import bundled
from common.cache import fingerprint, fingerprint_files
from common.errors import UserError
from common.inference.kept_scores import keep_in_run
from common.outputs import File, claimed, write_files
from common.scoring.baselines import baselines
from common.scoring.output import Output
from common.scoring.relatedness import Embed, summed_glove
from common.scoring.score import Scored, Scorer, warn_of_mixed_forms
from common.scoring.score_files import FORMAT_VERSION, aligned_texts, score_files, stories_file
from common.scoring.tallies import Tallies, intervals, p_values
from common.stored import stamp
from common.text.forms import join_tokens
from common.text.glove import read_glove
from common.text.tokenizer import Tokenizer
from common.weights.checkpoint import Checkpoint, find_tokenizer

log = logging.getLogger("storygen")

BART = "facebook/bart-base"


@dataclass(frozen=True)
class Assessment:
    paper: str
    glove: File | None = None
    sentence_encoder: str | None = None
    tokenizer: str | None = None
    baselines: bool = False
    against: File | None = None
    save_predictions: File | None = None
    output: File | None = None

    @classmethod
    def taken_from(cls, paper: str, options: dict[str, Any]) -> "Assessment":
        """Removes its own options from `options`."""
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
        """All the scores. `tallies` and `facts` are those that only a model can give."""
        predictions, (scorer, vectors) = [output.prediction for output in outputs], self._scorer
        references = [output.reference for output in outputs]
        warn_of_mixed_forms({"the predictions": predictions, "the references": references})
        if empty := sum(not text.strip() for text in predictions):
            log.warning("%d of %d predictions are empty, and score zero", empty, len(outputs))
        scored = scorer.score(outputs)
        scored.tallies.update(tallies or {})
        scores = {
            "count": len(outputs),
            "empty": empty,
            **scored.values,
            **(facts or {}),
            **vectors,
        }
        scores["intervals"] = intervals(scored.tallies)
        if rival := self._rival(len(outputs)):
            warn_of_mixed_forms({"the predictions": predictions, "those of --against": rival})
            other = scorer.score_instead(outputs, rival)
            scores["against"] = {
                **other.values,
                "p_values": p_values(scored.tallies, other.tallies),
            }
        if self.baselines:
            scores["baselines"] = {
                name: scorer.score_instead(outputs, texts).values
                for name, texts in baselines(outputs).items()
            }
        scores["signature"] = scorer.signature(outputs)
        scores["predictions_sha256"] = fingerprint(predictions)
        return {**scores, **stamp(FORMAT_VERSION)}, scored

    def save(self, scores: dict[str, Any], scored: Scored, model: File | None = None) -> None:
        """Writes the files that were asked for, and keeps the scores in a run folder too."""
        if model:
            keep_in_run(model, scores, scored)
        texts = score_files(Path(self.output), scores, scored) if self.output else {}
        written = "".join(f"{output.prediction}\n" for output in scored.outputs)
        if self.save_predictions:
            texts[Path(self.save_predictions)] = written
        printed = json.dumps(scores, indent=1) + "\n"
        write_files(texts, instead=printed + written if self.save_predictions else printed)

    def _rival(self, stories: int) -> list[str] | None:
        if self.against is None:
            return None
        return aligned_texts(Path(self.against), "the system being scored", range(stories))

    @functools.cached_property
    def _scorer(self) -> tuple[Scorer, dict[str, str]]:
        """With the name and hash of each source of vectors."""
        embedders: dict[str, Embed] = {}
        vectors = {}
        if self.glove:
            path = bundled.resolve(os.fspath(self.glove))
            read_glove(path, wanted=None)
            embedders[""] = functools.partial(summed_glove, path)
            vectors["glove"] = f"{path.name}:{fingerprint_files([path])[:12]}"
        if self.sentence_encoder:
            from common.data.sentence_encoder import SentenceEncoder

            checkpoint = Checkpoint.find(self.sentence_encoder)
            encoder = SentenceEncoder.from_checkpoint(checkpoint)
            embedders["_encoder"] = lambda texts: encoder.embed(list(map(join_tokens, texts)))
            vectors["sentence_encoder"] = f"{checkpoint.name}:{checkpoint.fingerprint()[:12]}"
        tokenizer = self._bart_tokenizer() if self.paper == "etrica" else None
        return Scorer(self.paper, tokenizer, embedders), vectors

    def _bart_tokenizer(self) -> Tokenizer | None:
        try:
            return find_tokenizer(self.tokenizer or BART)
        except UserError as error:
            if self.tokenizer:
                raise
            log.warning(
                "The paper's subword scores are left out: %s. --tokenizer takes a folder.", error
            )
            return None
