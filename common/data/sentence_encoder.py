"""Turns texts into vectors with a frozen BERT or RoBERTa."""

import functools
import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import jax
import numpy as np
from etils import epath
from jaxtyping import Array, Float, Int

from common.base.compiling import program
from common.base.errors import require
from common.base.text_cache import cached_by_text
from common.data.batches import batches_of
from common.data.rows import Stream
from common.nn.params import Params
from common.nn.pretrained import SentenceBert, SentenceBertConfig
from common.nn.products import true_float32
from common.nn.sequences import Tokens
from common.text.tokenizer import Tokenizer
from common.weights.bert import bert_stack, sentence_bert_config, sentence_bert_params
from common.weights.checkpoint import Checkpoint
from common.weights.export import Export, write_export

log = logging.getLogger("storygen")

# Raise this whenever the same text and weights would give another vector.
_VERSION = 2
_SHARD = 8192  # Texts.

# Tokens in a batch, and the widths of its rows. A CPU pays for padding, and an accelerator for
# each width that it compiles. A text's own length sets its batch's shape, so that its vector
# does not depend on the other texts.
_CPU_BATCHES = 1024, (4, 8, 10, 12, 14, 16, 18, 20, 24, *(32 << n for n in range(12)))
_ACCELERATOR_BATCHES = 8192, (16, *(32 << 2 * n for n in range(7)))
# One story's nodes need one shape for words and one for sentences, and fill no large batch.
_PROMPT_BATCHES = 128, (8, *(64 << n for n in range(11)))


def _batch_sizes() -> tuple[int, Sequence[int]]:
    return _CPU_BATCHES if jax.default_backend() == "cpu" else _ACCELERATOR_BATCHES


@program(0)
@true_float32
def _embed(
    model: SentenceBert, params: Params, tokens: Tokens
) -> Float[Array, "rows *length width"]:
    return model.bind({"params": params})(tokens)


@dataclass(frozen=True)
class SentenceEncoder:
    model: SentenceBert
    params: Params
    tokenizer: Tokenizer

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "SentenceEncoder":
        config = sentence_bert_config(checkpoint)
        params = jax.device_put(sentence_bert_params(checkpoint, config))
        return cls(SentenceBert(config), params, checkpoint.tokenizer())

    @classmethod
    def up_to_layer(cls, checkpoint: Checkpoint, layer: int) -> "SentenceEncoder":
        """Returns an encoder whose `embed_tokens` gives that layer's states, counting from 1."""
        stack = bert_stack(checkpoint)
        require(0 < layer <= stack.layers, f"{checkpoint.name} has layers 1 to {stack.layers}")
        whole = SentenceBertConfig(checkpoint.json()["vocab_size"], stack, "none", False)
        params = sentence_bert_params(checkpoint, whole)
        for later in range(layer, stack.layers):
            del params["encoder"][f"layers_{later}"]
        model = SentenceBert(replace(whole, encoder=replace(stack, layers=layer)))
        return cls(model, jax.device_put(params), checkpoint.tokenizer())

    @classmethod
    def load(cls, folder: epath.Path) -> "SentenceEncoder":
        export = Export.open(folder, "sentence-encoder")
        model = SentenceBert(export.setting("model", SentenceBertConfig))
        params = jax.device_put(export.params(model))
        return cls(model, params, export.tokenizer(model.config.vocab_size))

    def save(self, folder: epath.Path) -> list[str]:
        """Exports it, and returns the files that need a checksum: none, as it has its own."""
        settings = {"model": asdict(self.model.config)}
        write_export(folder, "sentence-encoder", settings, self.params, self.tokenizer)
        return []

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Returns a vector for each text, from the cache where these weights have seen it."""
        self._warn_of_long(texts)
        rows = cached_by_text("vectors", lambda: self._key, texts, self._compute, _SHARD)
        vectors = np.frombuffer(bytearray().join(rows), np.float32)
        return vectors.reshape(len(texts), self.model.config.encoder.width)

    def embed_few(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Returns what `embed` does, up to rounding, with fewer programs and without the cache."""
        self._warn_of_long(texts)
        return self._vectors(texts, *_PROMPT_BATCHES)

    def embed_tokens(self, texts: Sequence[str]) -> list[Float[np.ndarray, "tokens width"]]:
        """Returns the vectors of each text's tokens, with its start and end marks."""
        ids, found = self._ids(texts), {}
        for batch, embedded in self._batches(ids, *_batch_sizes()):
            for index, row in zip(batch, embedded, strict=True):
                found[index] = row[: len(ids[index])]
        return [found[index] for index in range(len(texts))]

    def too_long(self, texts: Sequence[str]) -> list[str]:
        """Returns the texts of which only the start is read."""
        limit = self.model.config.encoder.max_positions
        # No text has more tokens than bytes, which spares tokenising nearly all of them.
        suspects = (text for text in texts if len(text.encode()) + 2 > limit)
        return [text for text in suspects if len(self.tokenizer.encode(text)) + 2 > limit]

    @functools.cached_property
    def _key(self) -> object:
        """A checkpoint and its export have the same key. Kinds of device round differently."""
        weights = hashlib.sha256()
        for tensor in jax.tree.leaves(self.params):
            weights.update(np.ascontiguousarray(tensor).data)
        model = asdict(self.model.config), weights.hexdigest(), self.tokenizer.to_json()
        precision = jax.config.values["jax_default_matmul_precision"]
        return _VERSION, model, jax.__version__, jax.local_devices()[0].device_kind, precision

    def _warn_of_long(self, texts: Sequence[str]) -> None:
        if long := self.too_long(texts):
            log.warning(
                "The sentence encoder reads only the first %d tokens of %d texts, such as %r...",
                *(self.model.config.encoder.max_positions, len(long), long[0][:50]),
            )

    def _compute(self, texts: Sequence[str]) -> list[bytes]:
        return [vector.tobytes() for vector in self._vectors(texts, *_batch_sizes())]

    def _vectors(
        self, texts: Sequence[str], tokens: int, choices: Sequence[int]
    ) -> Float[np.ndarray, "texts width"]:
        vectors = np.zeros((len(texts), self.model.config.encoder.width), np.float32)
        for batch, embedded in self._batches(self._ids(texts), tokens, choices):
            vectors[batch] = embedded
        return vectors

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        room = self.model.config.encoder.max_positions - 2
        return [self.tokenizer.enclose(own[:room]) for own in self.tokenizer.encode_many(texts)]

    def _batches(
        self, ids: Sequence[list[int]], tokens: int, choices: Sequence[int]
    ) -> Iterator[tuple[Int[np.ndarray, " rows"], Float[np.ndarray, "rows *length width"]]]:
        """Yields the indices of each batch's texts, and their vectors."""
        widths = np.take(choices, np.searchsorted(choices, [len(own) for own in ids]))
        started = []  # All start before any is fetched, so that the device never waits.
        for width in np.unique(widths):
            indices, rows = np.flatnonzero(widths == width), max(tokens // width, 1)
            for batch in batches_of(indices, rows):
                padded = self._pad([ids[index] for index in batch], rows, width)
                started.append((batch, _embed(self.model, self.params, padded)))
        for batch, embedded in started:
            yield batch, np.asarray(embedded)[: len(batch)]

    def _pad(self, texts: Sequence[list[int]], rows: int, width: int) -> Tokens:
        lengths = np.pad([len(text) for text in texts], (0, rows - len(texts)))
        ids = np.array([token for text in texts for token in text])
        return Stream(lengths[:, None], width).tokens(ids, self.model.config.vocab_size)
