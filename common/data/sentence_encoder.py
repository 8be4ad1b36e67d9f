"""Turns texts into vectors with a frozen BERT or RoBERTa."""

import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import jax
import numpy as np
from etils import epath
from jaxtyping import Array, Float, Int
from tqdm.auto import tqdm

from common.data.batches import batches_of
from common.data.examples import pack_tokens
from common.nn.bert import SentenceBert, SentenceBertConfig
from common.nn.params import Params
from common.nn.sequences import Tokens
from common.text.tokenizer import Tokenizer
from common.weights.bert import sentence_bert_config, sentence_bert_params
from common.weights.checkpoint import Checkpoint
from common.weights.export import Export, write_export

log = logging.getLogger("storygen")

_TOKENS_PER_BATCH = 1024
# Few widths, as each is compiled. Longer texts go up by doubling.
_WIDTHS = np.array(
    [4, 8, 10, 12, 14, 16, 18, 20, 24, *(32 << doublings for doublings in range(12))]
)


@functools.partial(jax.jit, static_argnums=0)
def _embed(model: SentenceBert, params: Params, tokens: Tokens) -> Float[Array, "rows width"]:
    return model.bind({"params": params})(tokens)


@dataclass(frozen=True)
class SentenceEncoder:
    model: SentenceBert
    params: Params
    tokenizer: Tokenizer

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "SentenceEncoder":
        model = SentenceBert(sentence_bert_config(checkpoint))
        return cls(model, jax.device_put(sentence_bert_params(checkpoint)), checkpoint.tokenizer())

    @classmethod
    def load(cls, folder: epath.Path) -> "SentenceEncoder":
        export = Export.open(folder, "sentence-encoder")
        model = SentenceBert(export.setting("model", SentenceBertConfig))
        params = jax.device_put(export.params(model))
        return cls(model, params, export.tokenizer(model.config.vocab_size))

    def save(self, folder: epath.Path) -> None:
        settings = {"model": asdict(self.model.config)}
        write_export(folder, "sentence-encoder", settings, self.params, self.tokenizer)

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        config = self.model.config
        ids = [np.array(self.tokenizer.enclose(self.tokenizer.encode(text))) for text in texts]
        limit = config.encoder.max_positions
        if long := [index for index, tokens in enumerate(ids) if len(tokens) > limit]:
            log.warning(
                "The sentence encoder reads only the first %d tokens of %d texts, such as %r...",
                *(limit, len(long), texts[long[0]][:50]),
            )
        for index in long:
            ids[index] = np.append(ids[index][: limit - 1], self.tokenizer.end)
        vectors = np.zeros((len(texts), config.encoder.width), np.float32)
        # Each batch is fetched once the next has started, so that the device never waits.
        in_pairs = itertools.pairwise(itertools.chain(self._started(ids), [None]))
        with tqdm(
            desc="Embedding", total=len(texts), unit=" texts", delay=2, position=0
        ) as progress:
            for batch, embedded in (current for current, _ in in_pairs if current):
                vectors[batch] = np.asarray(embedded)[: len(batch)]
                progress.update(len(batch))
        return vectors

    def _started(
        self, ids: Sequence[np.ndarray]
    ) -> Iterator[tuple[Int[np.ndarray, " texts"], Float[Array, "rows width"]]]:
        widths = _WIDTHS[np.searchsorted(_WIDTHS, [len(tokens) for tokens in ids])]
        for width in np.unique(widths):
            size = max(_TOKENS_PER_BATCH // width, 1)
            for batch in batches_of(np.flatnonzero(widths == width), size):
                rows = [[ids[index]] for index in batch] + [[]] * (size - len(batch))
                packed = pack_tokens(rows, width, self.model.config.vocab_size)
                yield batch, _embed(self.model, self.params, packed)
