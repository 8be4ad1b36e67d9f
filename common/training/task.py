"""All that a model package tells the trainer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from jaxtyping import PRNGKeyArray

from common.data.batches import Batch, Collator
from common.nn.decoding import SpecialTokens
from common.nn.losses import Terms
from common.nn.params import Params
from common.nn.seq2seq import Seq2Seq


class Task(Collator, Protocol):
    """A model, its batches and its loss. Hashable, so that compiled programs are reused."""

    @property
    def model(self) -> Seq2Seq: ...

    @property
    def special(self) -> SpecialTokens: ...

    @property
    def coefficients(self) -> Mapping[str, float]:
        """The loss is the sum of these terms' means, each times its coefficient."""

    def terms(self, params: Params, batch: Batch, dropout_key: PRNGKeyArray | None) -> Terms:
        """The terms of the loss, and others to log. Their weights depend on the batch alone.

        `words` is the negative log-likelihood per token of text, from which perplexity comes.
        """


@dataclass(frozen=True)
class Stage:
    name: str
    share: float
    """Of the run's steps."""
    task: Task
    initial_params: Callable[[Params | None], Params]
    """From the best parameters of the stage before, if one ran."""
