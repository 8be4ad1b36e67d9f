"""Builds a scorer from an evaluation's options. JAX is imported only for a metric that needs it."""

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import bundled
from common.base.cache import fingerprint_files
from common.base.errors import UserError, require, require_choice
from common.base.outputs import File
from common.scoring import optional
from common.scoring.output import Output
from common.scoring.relatedness import Embed, summed_glove, unknown_words
from common.scoring.score import Check, Metric, Scorer
from common.text.forms import join_tokens, lower
from common.text.glove import read_glove
from common.text.tokenizer import Tokenizer
from common.weights.checkpoint import Checkpoint, find_tokenizer

log = logging.getLogger("storygen")

BART = "facebook/bart-base"


@dataclass(frozen=True)
class ScorerOptions:
    """The flags of `evaluate` that choose scores."""

    paper: str
    glove: File | None = None
    sentence_encoder: str | None = None
    tokenizer: str | None = None
    metrics: str | Sequence[str] = ()
    bertscore_model: str | None = None
    bertscore_layer: int | None = None

    def build(self) -> tuple[Scorer, dict[str, str]]:
        """Returns the scorer, and the name and hash of each of its sources of vectors."""
        chosen = self._chosen()
        embedders: dict[str, Embed] = {}
        metrics: dict[str, Metric] = {}
        checks: list[Check] = []
        vectors, bertscore = {}, ""
        if self.glove:
            path = bundled.resolve(os.fspath(self.glove))
            read_glove(path, wanted=None)
            embedders[""] = functools.partial(summed_glove, path)
            checks.append(functools.partial(unknown_words, path))
            vectors["glove"] = f"{path.name}:{fingerprint_files([path])[:12]}"
        if self.sentence_encoder:
            from common.data.sentence_encoder import SentenceEncoder

            checkpoint = Checkpoint.find(self.sentence_encoder)
            encoder = SentenceEncoder.from_checkpoint(checkpoint)
            embedders["_encoder"] = lambda texts: encoder.embed(list(map(join_tokens, texts)))
            vectors["sentence_encoder"] = f"{checkpoint.name}:{checkpoint.fingerprint()[:12]}"
        if "meteor" in chosen:
            optional.wordnet()
            metrics["meteor"] = optional.meteor
        if "cider" in chosen:
            metrics["cider"] = optional.cider
            checks.append(_too_few_for_cider)
        if "bertscore" in chosen:
            metrics["bertscore"], check, bertscore = self._bertscore()
            checks.append(check)
        tokenizer = self._bart_tokenizer() if self.paper == "etrica" else None
        return Scorer(self.paper, tokenizer, embedders, metrics, checks, bertscore), vectors

    def _chosen(self) -> list[str]:
        names = self.metrics.split(",") if isinstance(self.metrics, str) else self.metrics
        chosen = [name.strip().lower() for name in names]
        for name in chosen:
            require_choice(
                "a name in --metrics, which adds to the usual scores,", name, optional.METRICS
            )
        require(
            "bertscore" in chosen or self.bertscore_model is self.bertscore_layer is None,
            "--bertscore-model and --bertscore-layer go with --metrics bertscore",
        )
        return chosen

    def _bertscore(self) -> tuple[Metric, Check, str]:
        from common.data.sentence_encoder import SentenceEncoder

        model = os.fspath(self.bertscore_model or optional.BERTSCORE_MODEL)
        name = Path(model).name
        layer = self.bertscore_layer or optional.BERTSCORE_LAYERS.get(name, 0)
        require(layer, f"BERTScore has no usual layer for {model}; give --bertscore-layer")
        checkpoint = Checkpoint.find(model)
        encoder = SentenceEncoder.up_to_layer(checkpoint, layer)
        is_cased = encoder.tokenizer.encode("A") != encoder.tokenizer.encode("a")

        def check(outputs: Sequence[Output]) -> Iterator[str]:
            sides = [o.prediction for o in outputs], [o.reference for o in outputs]
            if long := encoder.too_long([*sides[0], *sides[1]]):
                limit = encoder.model.config.encoder.max_positions
                yield f"BERTScore reads only the first {limit} tokens of {len(long):,} texts."
            capitals = [sum(text != lower(text) for text in side) for side in sides]
            if is_cased and 2 * abs(capitals[0] - capitals[1]) > len(outputs):
                yield "BERTScore is moved by upper-case letters, which only one side has."

        metric = functools.partial(optional.bertscore, encoder.embed_tokens)
        return metric, check, f"{name},layer={layer},weights={checkpoint.fingerprint()[:12]}"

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


def _too_few_for_cider(outputs: Sequence[Output]) -> Iterator[str]:
    if len({output.reference for output in outputs}) == 1:
        yield "CIDEr is 0, as it weighs words by their rarity and there is only one reference."
