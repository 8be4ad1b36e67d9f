"""A task, and the way from a config or a model folder to what its commands need."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from common.base.errors import require, require_choice
from common.base.hosts import is_first_host
from common.base.run_settings import training_facts
from common.base.runtime import compute_dtype, computed_with, use_compilation_cache
from common.data.codec import Codec
from common.data.corpus import Corpus, Locate, Splits
from common.data.dataset import Dataset, Part
from common.data.features import Collator, vectors_read_by
from common.inference.evaluator import Evaluator, ModelResults
from common.inference.writer import Writer
from common.nn.model import Model
from common.text.forms import TextForm
from common.text.rules import RULES
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from common.weights.checkpoint import Checkpoint


class Prepared(NamedTuple):
    """What a config describes, ready to train."""

    model: Model
    codec: Codec
    dataset: Dataset

    def collator(self, model: Model) -> Collator:
        """Returns the collator for the model of one stage."""
        return Collator(model, self.codec.special, self.dataset.table)


@dataclass(frozen=True)
class Task:
    """What a package tells the shared commands."""

    writer: type[Writer[Any]]
    usual_config: str
    own_section: str
    """This section of a config is in no other task's."""
    corpora: Mapping[str, Locate]
    parts: Callable[[ConfigDict, Any, set[str], Splits], list[Part]]
    """It takes the config, the codec, the names of the vectors to prepare, and the stories."""
    select: Callable[[Any, list[Story], str], list[Story]]
    """It takes the codec, a split's stories and its name, and returns them as they are scored."""
    score: Callable[..., ModelResults]
    """It takes a writer, stories and the options of `evaluate`."""
    introduction: str
    """This text opens a model's card."""

    def build(self, config: ConfigDict, stories: Iterable[Story] = ()) -> tuple[Model, Codec]:
        """Returns the model and its codec. Only a word vocabulary reads the training `stories`."""
        require(
            self.own_section in config,
            f"this is not a config for {self.writer.task}_jax; {self.usual_config} is one",
        )
        kind = self.writer.model_class(architecture_of(config, self))
        if pretrained := kind.pretrained(config):
            tokenizer = Checkpoint.find(pretrained).tokenizer()
        else:
            data, sentences = config.data, [x for story in stories for x in story.sentences]
            texts = TextForm(data.form).to_corpus_many(sentences)
            tokenizer = Tokenizer.of_words(texts, data.get("vocabulary"), data.get("min_count", 1))
        tokenizer = tokenizer.with_special_tokens(self.writer.codec_class.added_tokens)
        model = kind.from_config(config, tokenizer)
        codec = self.writer.codec_class.from_config(config, model, tokenizer)
        codec.special.require_room(config.decoding.max_new_tokens, codec.max_tokens)
        return model.clone(dtype=compute_dtype(config.train.precision)), codec

    def prepare(self, config: ConfigDict) -> Prepared:
        """Returns the model with its train and val examples, from the cache if they are there."""
        use_compilation_cache()
        data, name = config.data, config.data.get("corpus", "roc")

        @functools.cache
        def read() -> tuple[Corpus, Splits]:
            require_choice("data.corpus", name, self.corpora)
            corpus = Corpus.configured(data, self.corpora[name])
            return corpus, corpus.training_splits(data.train_limit, data.eval_limit)

        def training_stories() -> Iterator[Story]:  # On demand, so a wrong setting is found first.
            yield from read()[1]["train"]

        (model, codec), (corpus, splits) = self.build(config, training_stories()), read()
        record = {**corpus.record(splits), "corpus": name, "text_rules": RULES.get()}
        if pretrained := model.pretrained(config):
            record["sha256"]["pretrained"] = Checkpoint.find(pretrained).fingerprint()
        parts = self.parts(config, codec, vectors_read_by(model), splits)
        select = functools.partial(self.select, codec)
        dataset = Dataset.cached(self.writer.task, splits, select, parts, record, codec.tokenizer)
        return Prepared(model.fitted(config, dataset), codec.fitted(dataset), dataset)

    def evaluate(
        self,
        model: str | os.PathLike[str],
        split: str,
        limit: int | None,
        data: str | os.PathLike[str] | None,
        *,
        precision: str = "auto",
        architecture: str | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores a model on a split. The options are an `Evaluator`'s, and those of `score`."""
        evaluator = Evaluator.taken_from(self.writer.task, options)
        with evaluator.claimed():
            writer = self.writer.load(model, precision, architecture)
            writer.decoding_for(**{key: options.get(key) for key in vars(writer.decoding)})
            name = writer.data.get("corpus", "roc")
            corpus = Corpus.to_score(data, writer.data, self.corpora[name], evaluator.reading)
            stories = self.select(writer.codec, corpus.read(split, limit), split)
            evaluator.check(len(stories))
        outputs, tallies, facts = self.score(writer, stories, **options)
        facts |= {**training_facts(model), **computed_with(writer.model.dtype)}
        facts["data"] = {**corpus.record({split: stories}), "corpus": name}
        scores, scored = evaluator.record(outputs, tallies, facts)
        if is_first_host():
            evaluator.save(scores, scored, model)
        return scores


def architecture_of(config: ConfigDict, task: Task) -> str:
    """Returns `model.architecture`, which a copy of an earlier release's config lacks."""
    return config.model.get("architecture", task.writer.task)
