"""What a task supplies to turn stories into examples, and tokens back into text."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from etils import epath
from ml_collections import ConfigDict

from common.data.examples import Example
from common.nn.decoding import SpecialTokens
from common.nn.model import Model
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from common.weights.export import Export

if TYPE_CHECKING:  # Generating must not wait for TFDS.
    from common.data.dataset import Dataset


@dataclass(frozen=True)
class Codec:
    """All that an exported model needs, beside its weights, to read and write text."""

    added_tokens: ClassVar[tuple[str, ...]] = ()
    """What the task adds to a pretrained tokenizer."""

    tokenizer: Tokenizer
    form: TextForm
    max_tokens: int

    @classmethod
    def from_config(cls, config: ConfigDict, model: Model, tokenizer: Tokenizer) -> Self:
        """Returns the codec of a run, without what it learns from the stories."""
        raise NotImplementedError

    def fitted(self, dataset: "Dataset") -> Self:
        """Returns the codec with what preparing the stories has learned."""
        raise NotImplementedError

    @classmethod
    def load(cls, export: Export, model: Model) -> Self:
        """Returns the codec that an exported model has stored."""
        raise NotImplementedError

    def save(self, folder: epath.Path) -> tuple[dict[str, Any], list[str]]:
        """Writes the task's own files, and returns its own settings and those files' names."""
        raise NotImplementedError

    @property
    def special(self) -> SpecialTokens:
        raise NotImplementedError

    def encode_prefix(self, text: str) -> list[int]:
        """Returns the tokens, after the special ones, of a target that starts with `text`."""
        return self.tokenizer.encode_words(self.form.to_corpus(text))

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the text in the corpus' form, with a space for each separator."""
        return " ".join(self._parts(ids, self.special.separators))

    def _parts(self, ids: Iterable[int], separators: Sequence[int]) -> list[str]:
        """Returns the texts between the separators, less the empty ones."""
        runs = itertools.groupby(ids, separators.__contains__)
        return list(filter(None, (self.tokenizer.decode(run) for _, run in runs)))

    def given_and_reference(self, story: Story, example: Example) -> tuple[dict[str, str], str]:
        """Returns the labelled texts that the task gives a model, and the text to write."""
        raise NotImplementedError

    @classmethod
    def row_names(cls, file: Callable[[str], Any]) -> dict[str, list[str]]:
        """Returns, by path, what the rows of any table that token ids do not index stand for.

        `file` gives the path of one of the files that `save` writes.
        """
        return {}

    def source_text(self) -> str:
        """Returns an example of the model's input, with its marks spelled out."""
        raise NotImplementedError


def regrouped(items: Iterable[Any], groups: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Returns the items in lists as long as the groups."""
    rest = iter(items)
    return [list(itertools.islice(rest, len(group))) for group in groups]
