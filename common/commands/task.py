"""A task, and the way from a config or a model folder to what its commands need."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from common.base.config import load_config
from common.base.errors import require, require_choice
from common.base.hosts import is_first_host
from common.base.outputs import free_folder
from common.base.run_settings import training_facts
from common.base.runtime import compute_dtype, computed_with, use_compilation_cache
from common.data.codec import Codec
from common.data.corpus import Corpus, Locate, SplitFiles, Splits, write_splits
from common.data.dataset import Dataset, Part
from common.data.features import Collator, vectors_read_by
from common.inference.evaluator import Evaluator, ModelResults
from common.inference.writer import Writer
from common.nn.decoding import Decoding
from common.nn.model import Model, Stage
from common.text.forms import TextForm
from common.text.rules import RULES, text_rules
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from common.weights.card import make_card
from common.weights.checkpoint import Checkpoint

log = logging.getLogger("storygen")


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
    split_files: Callable[[Any, list[Story], str], SplitFiles]
    """It takes what `select` does, and returns the split as files for use elsewhere."""

    def introduce(self, config: ConfigDict) -> str:
        """Returns the opening of the card of this config's model."""
        name = architecture_of(config, self)
        if name in self.writer.architectures:
            return self.introduction.format(name=name, arguments="")
        own = name.rpartition(":")[2]
        return self.introduction.format(name=own, arguments=f', architecture="MODULE:{own}"')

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
        return self._prepare(config)[0]

    def write_data(self, config: ConfigDict, output: str | os.PathLike[str]) -> str:
        """Prepares, writes each split into a new or empty folder, and returns that."""
        folder = free_folder(output)
        (_, codec, _), splits = self._prepare(config)
        if not splits.get("test"):
            log.warning("There are no test stories to write")
        kept = {name: self.select(codec, own, name) for name, own in splits.items() if own}
        write_splits(folder, {x: self.split_files(codec, own, x) for x, own in kept.items()})
        return str(folder)

    def stage_writers(
        self,
        config: ConfigDict,
        prepared: Prepared,
        stages: Sequence[Stage],
        parent: Mapping[str, str] | None = None,
    ) -> dict[str, Writer[Any]]:
        """Returns a writer, with no parameters yet, for each stage of a run."""
        model, codec, dataset = prepared
        names = {kind: name for name, kind in self.writer.architectures.items()}
        names[type(model)] = architecture_of(config, self)
        card = make_card(
            self.introduce(config), config.to_dict(), dataset.record, None, parent=parent
        )
        rest = codec, Decoding(**config.decoding), dataset.record
        writers = {}
        for stage in stages:
            kind = type(stage.model)
            name = names.get(kind, f"{kind.__module__}:{kind.__name__}")
            writers[stage.name] = self.writer(name, stage.model, {}, *rest, read_card=lambda: card)
        return writers

    def prepare_stages(self, record: Mapping[str, Any]) -> dict[str, Writer[Any]]:
        """Returns `stage_writers` for a run that has only its `config.json`, which is `record`."""
        require(self.own_section in record, f"this is not a run of {self.writer.task}_jax")
        settings, began = load_config(self.usual_config).to_dict(), record["prepared"]
        for key, value in record.items():  # The run did what the keys that it lacks default to.
            settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
        settings["data"]["path"] = began["path"]  # This one holds in any working folder.
        config = ConfigDict({key: x for key, x in settings.items() if key != "prepared"})
        with text_rules(began.get("text_rules", 1)):
            model, _, dataset = prepared = self.prepare(config)
        now = dataset.record["sha256"]
        changed = [name for name, x in began["sha256"].items() if now.get(name, x) != x]
        require(not changed, f"these have changed since the run began: {', '.join(changed)}")
        stages = model.stages(config, dataset)
        return self.stage_writers(config, prepared, stages, record.get("parent"))

    def _prepare(self, config: ConfigDict) -> tuple[Prepared, Splits]:
        """Also returns the stories as they were read, with any of the test split."""
        use_compilation_cache()
        data, name = config.data, config.data.get("corpus", "roc")

        @functools.cache
        def read() -> tuple[Corpus, Splits]:
            require_choice("data.corpus", name, self.corpora)
            corpus = Corpus.configured(data, self.corpora[name])
            return corpus, corpus.splits(data.train_limit, data.eval_limit)

        def training_stories() -> Iterator[Story]:  # On demand, so a wrong setting is found first.
            yield from read()[1]["train"]

        (model, codec), (corpus, every) = self.build(config, training_stories()), read()
        splits = {split: every[split] for split in ("train", "val")}
        record = {**corpus.record(splits), "corpus": name, "text_rules": RULES.get()}
        if pretrained := model.pretrained(config):
            record["sha256"]["pretrained"] = Checkpoint.find(pretrained).fingerprint()
        parts = self.parts(config, codec, vectors_read_by(model), splits)
        select = functools.partial(self.select, codec)
        dataset = Dataset.cached(self.writer.task, splits, select, parts, record, codec.tokenizer)
        return Prepared(model.fitted(config, dataset), codec.fitted(dataset), dataset), every

    def evaluate(
        self,
        model: str | os.PathLike[str],
        split: str,
        limit: int | None,
        data: str | os.PathLike[str] | None,
        *,
        precision: str = "auto",
        architecture: str | None = None,
        step: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores a model on a split. The options are an `Evaluator`'s, and those of `score`."""
        evaluator = Evaluator.taken_from(self.writer.task, options)
        with evaluator.claimed():
            writer = self.writer.load(model, precision, architecture, step)
            writer.decoding_for(**{key: options.get(key) for key in vars(writer.decoding)})
            name = writer.data.get("corpus", "roc")
            corpus = Corpus.to_score(data, writer.data, self.corpora[name], evaluator.reading)
            stories = self.select(writer.codec, corpus.read(split, limit), split)
            evaluator.check(len(stories))
        outputs, tallies, facts = self.score(writer, stories, **options)
        facts |= {**training_facts(model), **computed_with(writer.model.dtype)}
        facts["data"] = {**corpus.record({split: stories}), "corpus": name}
        if writer.checkpoint:
            facts["checkpoint"] = writer.checkpoint
        scores, scored = evaluator.record(outputs, tallies, facts)
        if is_first_host():
            evaluator.save(scores, scored, model)
        return scores


def architecture_of(config: ConfigDict, task: Task) -> str:
    """Returns `model.architecture`, which a copy of an earlier release's config lacks."""
    return config.model.get("architecture", task.writer.task)
