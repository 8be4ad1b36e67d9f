"""BART (Lewis et al. 2020)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from common.nn.model import Model
from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Decoder, Encoder, TransformerConfig
from common.nn.vocabulary import Vocabulary


@dataclass(frozen=True)
class BartConfig:
    vocab_size: int
    encoder: TransformerConfig
    decoder: TransformerConfig

    def adapted(self, vocab_size: int, dropout: float) -> "BartConfig":
        stacks = (replace(stack, dropout=dropout) for stack in (self.encoder, self.decoder))
        return BartConfig(vocab_size, *stacks)


class Bart(Model):
    """The pretrained network, whose parameters the tasks' models start from."""

    config: BartConfig

    def setup(self) -> None:
        config = self.config
        self.vocabulary = Vocabulary(config.vocab_size, config.decoder.width)
        self.encoder = Encoder(config.encoder, self.dtype)
        self.decoder = Decoder(config.decoder, self.dtype)

    def encode(self, inputs: Mapping[str, Tokens]) -> Encoded:
        return self.encoder(self.vocabulary(inputs["source"].ids), inputs["source"])

    def trace(self) -> None:
        self({"source": Tokens.placeholder()}, Tokens.placeholder())
