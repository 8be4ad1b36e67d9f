"""What the baselines share: a vocabulary of whole words, whose embeddings may start from GloVe."""

import logging
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from ml_collections import ConfigDict

from common import bundled
from common.base.errors import require, require_fraction, require_positive
from common.nn.model import Model, PreparedData
from common.nn.params import Params
from common.nn.vocabulary import padded_size
from common.text.glove import read_glove
from common.text.tokenizer import Tokenizer

log = logging.getLogger("storygen")

_MAX_TOKENS = 512
RANDOM_SCALE = 0.4  # About GloVe's own standard deviation.


@dataclass(frozen=True)
class WordConfig:
    """A subclass adds its sizes. Each comes from the config's `model` key of that name, if any."""

    vocab_size: int
    embedding_width: int
    dropout: float

    def __post_init__(self) -> None:
        require_fraction("model.dropout", self.dropout)
        for name in (field.name for field in fields(self) if field.type is int):
            require(
                getattr(self, name) is not None,
                f"model.{name} is unset; use this architecture's variant",
            )
            require_positive("model.", self, name)


class WordModel(Model):
    """A subclass embeds with `self.words = Vocabulary(vocab_size, embedding_width)`."""

    config: WordConfig

    @classmethod
    def pretrained(cls, config: ConfigDict) -> None:
        return None

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        kind = cls.config_class()
        sizes = {x.name: config.model[x.name] for x in fields(kind)[1:] if x.name in config.model}
        if config.data.glove:
            (vector,) = read_glove(bundled.resolve(config.data.glove), wanted=None).values()
            if len(vector) != sizes["embedding_width"]:
                log.info("Embeddings are %d wide, as those of data.glove are", len(vector))
            sizes["embedding_width"] = len(vector)
        return cls(kind(len(tokenizer), **sizes))

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        vectors = word_vectors(config, data.tokenizer, self.config.embedding_width)
        # Left to learn the words' frequencies, an LSTM saturates, and stalls for many steps.
        counts = 1 + data.token_counts(padded_size(self.vocab_size))
        bias = np.log(counts / counts.sum(), dtype=np.float32)
        return {"words": {"embedding": vectors}, "vocabulary": {"bias": bias}}

    @property
    def max_tokens(self) -> int:
        return _MAX_TOKENS


def word_vectors(config: ConfigDict, tokenizer: Tokenizer, width: int) -> np.ndarray:
    """Returns GloVe's vector of each word that `data.glove` has, and random ones for the rest."""
    rng, words = (
        np.random.default_rng(config.seed),
        list(map(tokenizer.token_of, range(len(tokenizer)))),
    )
    vectors = RANDOM_SCALE * rng.standard_normal((padded_size(len(words)), width), np.float32)
    if not config.data.glove:
        if not config.train.get("init_from"):
            log.warning(
                "The word vectors start at random; the paper's start from --config.data.glove"
            )
        return vectors
    known = read_glove(bundled.resolve(config.data.glove), {word.lower() for word in words})
    found = [n for n, word in enumerate(words) if word.lower() in known]
    require(found, f"{config.data.glove}: has none of the stories' words")
    vectors[found] = [known[words[n].lower()] for n in found]
    log.info("%d of %d words start from GloVe", len(found), len(words))
    return vectors
