"""Nucleus sampling from the `bart` variant in CTranslate2."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import ctranslate2
import transformers
from ctranslate2.converters import TransformersConverter

from benchmarks.turns import Ready, at_best_batch_size
from benchmarks.work import END, START, TOP_P, Example, Work, require_lengths


class _Converter(TransformersConverter):
    """For a model without a tokenizer: each token is named by its number."""

    def __init__(self, work: Work) -> None:
        super().__init__(str(work.folder / "bart"))
        self._vocabulary = {str(n): n for n in range(work.sizes["bart"]["vocab_size"])}

    def load_tokenizer(self, *_: Any, **__: Any) -> Any:
        return SimpleNamespace(
            get_vocab=lambda: self._vocabulary,
            convert_ids_to_tokens=str,
            bos_token=str(START),
            eos_token=str(END),
            unk_token=str(START),
        )


def convert(work: Work) -> None:
    transformers.logging.disable_progress_bar()
    _Converter(work).convert(str(work.folder / "ctranslate2"))


def sample(work: Work, compute_type: str, threads: int) -> Ready:
    folder = str(work.folder / "ctranslate2")
    translator = ctranslate2.Translator(folder, compute_type=compute_type, intra_threads=threads)

    def write_batch(batch: Sequence[Example]) -> None:
        steps = [len(story["target"]) - 1 for story in batch]
        results = translator.translate_batch(
            [list(map(str, [*story["context"], *story["events"]])) for story in batch],
            beam_size=1,
            sampling_topk=0,
            sampling_topp=TOP_P,
            min_decoding_length=max(steps),
            max_decoding_length=max(steps),
            # Ends one story, which then leaves the batch as it would at an end token.
            callback=lambda token: token.step + 1 >= steps[token.batch_id],
        )
        require_lengths([len(result.hypotheses[0]) + 1 for result in results], batch)

    return at_best_batch_size(write_batch, work, "etrica")
