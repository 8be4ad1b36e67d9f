"""The contract between a model and everything else. `docs/architecture.md` has an example."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from common.base.errors import UserError
from common.nn.losses import Term, Terms
from common.nn.params import Params, initialise
from common.nn.sequences import Target, Tokens
from common.nn.transformer import States
from common.text.tokenizer import Tokenizer

Batch = dict[str, Any]
"""`inputs`, `target` and the model's labels. Every array's first axis is the row."""
Step = Int[Any, ""]
"""The number of the update, from 1. Validation has `LAST_STEP`, so that its losses compare."""
LAST_STEP = np.int32(2**31 - 1)

_BUILDERS = {"fitted", "pretrained_params", "initial_params", "stages", "for_transformers"}


class PreparedData(Protocol):
    @property
    def tokenizer(self) -> Tokenizer: ...

    def file(self, name: str) -> Path:
        """Returns a file that was prepared beside the examples, such as a table of vectors."""

    def token_counts(self, size: int) -> Int[np.ndarray, " size"]:
        """Returns how often training has the model write each token."""


class Stage(NamedTuple):
    """A stretch of a run, with an optimiser and checkpoints of its own."""

    name: str
    share: float
    """It takes this fraction of the run's steps."""
    model: "Model"
    initial_params: Callable[[Params | None], Params]
    """It takes the best parameters of the stage before, if one ran."""


class Model(nn.Module):
    """Writes text from a story's features.

    A subclass defines `from_config`, `inputs`, `setup` and `encode`. The other methods serve a
    model whose `setup` makes a `vocabulary` and a transformer `decoder`; any can be overridden.

    A row holds several stories, numbered from 1 in its `segments`, and then padding, which is 0.
    Nothing may pass from one story to another.
    """

    config: Any
    """A frozen dataclass, which an exported model stores as JSON. Annotate it with its class."""
    dtype: Any = jnp.float32
    """Activations and matrix products have this type. Parameters are float32."""

    def __init_subclass__(cls, **options: Any) -> None:
        # Flax would take a model that one of these makes for a layer of this one.
        for name in vars(cls).keys() & _BUILDERS:
            nn.nowrap(vars(cls)[name])
        super().__init_subclass__(**options)

    # Building.

    @classmethod
    def pretrained(cls, config: ConfigDict) -> str | None:
        """Returns the checkpoint whose tokenizer it uses, or None to learn a word vocabulary."""
        return config.model.get("pretrained")

    @classmethod
    def from_config(cls, config: ConfigDict, tokenizer: Tokenizer) -> Self:
        """Returns the model that a run's config describes, before any data is prepared."""
        raise NotImplementedError

    def fitted(self, config: ConfigDict, data: PreparedData) -> Self:
        """Returns the model with any sizes that only the prepared data can tell."""
        return self

    def pretrained_params(self, config: ConfigDict, data: PreparedData) -> Params:
        """Returns whichever parameters come from a checkpoint. Any spare ones are ignored."""
        return {}

    @nn.nowrap
    def initial_params(self, config: ConfigDict, data: PreparedData) -> Params:
        """Returns the parameters that training starts from: the pretrained, and random others."""
        return initialise(self, config.seed, self.pretrained_params(config, data))

    @property
    def copied_modules(self) -> Mapping[str, str]:
        """For a module that the parent in `train.init_from` may lack, the parent's to copy."""
        return {}

    @nn.nowrap
    def stages(self, config: ConfigDict, data: PreparedData) -> list[Stage]:
        """Returns the stages of a run, of which the last trains this model."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        return [Stage(name, 1.0, self, lambda _: self.initial_params(config, data))]

    def for_transformers(self, params: Params) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Returns the `config.json` and the tensors of the same model in `transformers`."""
        raise UserError(
            "only plain BART and GPT-2, as in the bart variant, have a form in transformers; "
            "--format storygen keeps any model or step in our own"
        )

    # Reading.

    @property
    def inputs(self) -> Mapping[str, Any]:
        """The `Feature` of each entry in the dictionary that `encode` gets."""
        raise NotImplementedError

    @property
    def labels(self) -> Mapping[str, Any]:
        """The `Feature` of each further entry of a batch, which only the loss reads."""
        return {}

    @property
    def notation(self) -> Mapping[str, Any]:
        """The fields of the task's `Notation` that this model wants changed."""
        return {}

    @property
    def vocab_size(self) -> int:
        return self.config.vocab_size

    @property
    def max_tokens(self) -> int:
        """The most tokens that an input or a target may have."""
        return self.config.decoder.max_positions

    # The full pass, for training and likelihoods.

    def encode(self, inputs: Mapping[str, Any]) -> Any:
        """Returns all that the decoder needs of the inputs, as any tree with rows first."""
        raise NotImplementedError

    def decode(self, memory: Any, target: Tokens) -> States:
        """Returns the state after each token of the target, given what `encode` returned."""
        return self.decoder(self.vocabulary(target.ids), target, memory)

    def read_out(self, states: States) -> States:
        """Returns the decoder's states as the vocabulary takes them."""
        return states

    def logits(self, states: States) -> Float[Array, "rows length vocabulary"]:
        return self.vocabulary.logits(self.read_out(states))

    def losses(
        self, states: States, labels: Int[Array, "rows length"]
    ) -> Float[Array, "rows length"]:
        """Returns the cross-entropy of each label."""
        return self.vocabulary.losses(self.read_out(states), labels)

    def target_losses(
        self, inputs: Mapping[str, Any], target: Target
    ) -> Float[Array, "rows length"]:
        """Returns a loss for each label. Those of a story add up to its negative log-likelihood."""
        return self.losses(self.decode(self.encode(inputs), target.tokens), target.labels)

    @property
    def has_exact_likelihood(self) -> bool:
        """False if `target_losses` and the `words` term give only an upper bound on that loss."""
        return True

    def __call__(
        self, inputs: Mapping[str, Any], target: Tokens
    ) -> Float[Array, "rows length vocabulary"]:
        return self.logits(self.decode(self.encode(inputs), target))

    # The loss.

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        """Returns the terms of the loss, and others to log. Their sizes depend on the batch alone.

        One must be `words`, the negative log-likelihood of the text, from which perplexity comes.
        """
        target = batch["target"]
        return self.text_terms(self.decode(self.encode(batch["inputs"]), target.tokens), target)

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        """Returns the weight of each term whose mean counts towards the loss."""
        return {"lm": 1.0}

    def text_terms(self, states: States, target: Target) -> Terms:
        """Returns the cross-entropy of the target as `lm`, and without separators as `words`."""
        losses = self.losses(states, target.labels)
        return {"lm": Term.over(losses, target.scored), "words": Term.over(losses, target.words)}

    # Token by token, for every search.

    def start(self, inputs: Mapping[str, Any], keys: PRNGKeyArray | None, beams: int) -> Any:
        """Returns the decoding `Cache` of inputs with one story a row.

        A model that draws something once for each story has its key for that. Without keys it
        does what the full pass does.
        """
        return self.decoder.start(self.encode(inputs), beams)

    @property
    def draws_at_start(self) -> bool:
        """Whether `start` uses its keys, so that the seed matters even without sampling."""
        return False

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: Any,
    ) -> tuple[Float[Array, "stories beams vocabulary"], Any]:
        """Returns the logits after `ids`, which stand at `index` and continue their parent beam."""
        states, cache = self.decoder.step(self.vocabulary(ids), parents, index, cache)
        return self.logits(states), cache

    # These follow from the rest.

    @classmethod
    def config_class(cls) -> type:
        """Returns the class with which `config` is annotated."""
        annotations = (inspect.get_annotations(base, eval_str=True) for base in cls.__mro__)
        return next(own["config"] for own in annotations if "config" in own)

    def trace(self) -> None:
        """Runs the loss on placeholders, which makes every parameter."""
        inputs = {name: feature.placeholder() for name, feature in self.inputs.items()}
        labels = {name: feature.placeholder() for name, feature in self.labels.items()}
        self.loss_terms({"inputs": inputs, "target": Target.placeholder(), **labels}, LAST_STEP)


def loss_terms(
    model: Model,
    params: Params,
    batch: Batch,
    step: Step = LAST_STEP,
    dropout_key: PRNGKeyArray | None = None,
) -> Terms:
    """Returns the model's terms on a batch, with dropout only if there is a key for it."""
    rngs = {} if dropout_key is None else {"dropout": dropout_key}
    return model.bind({"params": params}, rngs=rngs).loss_terms(batch, step)
