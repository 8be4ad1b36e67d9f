"""A trained model with its codec: loads, saves and writes, for either task."""

import importlib
import json
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from etils import epath
from flax.traverse_util import flatten_dict

from common.base.errors import UserError, require, require_choice
from common.base.outputs import free_folder, require_unclaimed
from common.base.runtime import inference_dtype, use_compilation_cache
from common.base.sharding import Placement
from common.base.storage import METRICS, RUN_SETTINGS
from common.data.codec import Codec
from common.inference import EXPORT_FORMATS, stages
from common.inference.prefix import Prefix
from common.nn.decoding import Decoding
from common.nn.model import Model
from common.nn.params import Params
from common.training.warm_start import Parent
from common.weights.card import CARD, with_checkpoint
from common.weights.export import Export, reading, tensors_fit, write_export
from common.weights.for_transformers import write_for_transformers

log = logging.getLogger("storygen")

C = TypeVar("C", bound=Codec)

_SENTENCE_TOKENS = 20  # Nearly twice the mean in ROCStories.


@dataclass(frozen=True, repr=False)
class Writer(Generic[C]):
    """A trained model with all that it needs to write. Each task has a subclass."""

    task: ClassVar[str]
    """The task's name, which is also that of its first architecture."""
    architectures: ClassVar[Mapping[str, type[Model]]]
    codec_class: ClassVar[type[Codec]]

    architecture: str
    model: Model
    params: Params
    codec: C
    decoding: Decoding
    data: dict[str, Any]
    """The stories that it was trained on, by path and by hash."""
    checkpoint: dict[str, Any] | None = None
    """The `stage` and `step` of the weights, unless they are a run's final ones."""
    read_card: Callable[[], str] = str
    """It returns the model's card, which may be empty."""

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        precision: str = "auto",
        architecture: str | None = None,
        step: int | None = None,
    ) -> Self:
        """Opens an exported model, or a run's checkpoint: that of `step`, or the best so far.

        A model of a user's own needs its `architecture` named again.
        """
        use_compilation_cache()
        dtype = inference_dtype(precision)
        if found := stages.checkpoint_of(path, step):
            return cls._of_stage(found.run, found.stage, architecture)._at(found, dtype)
        export = Export.open(path, cls.task)
        writer = cls._without_params(export, cls._named(path, export.architecture, architecture))
        model = writer.model.clone(dtype=dtype)
        return replace(writer, model=model, params=Placement().replicate(export.params(model)))

    @classmethod
    def prepare_stages(cls, settings: dict[str, Any]) -> dict[str, Self]:
        """Returns each stage's writer, with no parameters, from the `config.json` of a run."""
        raise NotImplementedError

    @classmethod
    def _named(cls, path: object, stored: str, architecture: str | None) -> str:
        require(
            architecture or stored in cls.architectures,
            f"{path}: is a model of the architecture {stored}, and a model folder never runs code "
            f"by itself. If you have that class, name it: --architecture {stored}, or in Python "
            f"architecture={stored!r}",
        )
        return architecture or stored

    @classmethod
    def _without_params(cls, export: Export, architecture: str) -> Self:
        kind = cls.model_class(architecture)
        model = kind(export.setting("model", kind.config_class()))
        codec: Any = cls.codec_class.load(export, model)
        decoding, checkpoint = export.setting("decoding", Decoding), export.checkpoint
        parts: tuple[Model, Params, Any, Decoding, dict[str, Any]]
        parts = model, {}, codec, decoding, export.data
        return cls(architecture, *parts, checkpoint, lambda: export.card)

    @classmethod
    def _of_stage(cls, run: epath.Path, stage: str, architecture: str | None) -> Self:
        """Returns the writer of a run's stage, with no parameters."""
        if found := stages.open_stage(run, cls.task, stage):
            export, record = found
            name = export.architecture
            if name == record["architecture"]:
                name = cls._named(run, name, architecture)
            elif name not in cls.architectures:  # Another class, from the module that is named.
                module = cls._named(run, record["architecture"], architecture).rpartition(":")[0]
                name = f"{module}:{name.rpartition(':')[2]}"
            return replace(cls._without_params(export, name), read_card=lambda: record["card"])
        require_unclaimed(run / METRICS)
        with reading(run / RUN_SETTINGS) as file:
            settings = json.loads(file.read_text())
            stored = settings["model"].get("architecture", cls.task)
        settings["model"]["architecture"] = cls._named(run, stored, architecture)
        log.info("%s has not stored its tokenizer, so its data is prepared again", run)
        writers = cls.prepare_stages(settings)
        require(stage in writers, f"{run}: its model has no stage {stage}")
        return writers[stage]

    def _at(self, checkpoint: stages.Checkpoint, dtype: Any) -> Self:
        """Returns this stage's writer with the parameters of one of its checkpoints."""
        (run, stage, step, params), model = checkpoint, self.model.clone(dtype=dtype)
        fit = tensors_fit(flatten_dict(params, sep="/"), model)
        require(fit, f"{run}: the tensors of step {step} do not fit {self.architecture}")
        card = with_checkpoint(self.read_card(), stage, step)
        return replace(
            self,
            model=model,
            params=Placement().replicate(params),
            checkpoint={"stage": stage, "step": step},
            read_card=lambda: card,
        )

    @classmethod
    def read_parent(cls, path: str) -> Parent:
        """Returns the weights of whatever `load` opens, which takes no architecture's code."""
        if not (found := stages.checkpoint_of(path)):
            export = Export.open(path, cls.task)
            weights = export.weights()
        elif stored := stages.open_stage(found.run, cls.task, found.stage):
            export, weights = stored[0], flatten_dict(found.params, sep="/")
        else:
            codec = cls._of_stage(found.run, found.stage, None).codec
            with tempfile.TemporaryDirectory() as folder:
                codec.save(epath.Path(folder))
                names = codec.row_names(epath.Path(folder).joinpath)
            return Parent(path, flatten_dict(found.params, sep="/"), codec.tokenizer, names)
        names = cls.codec_class.row_names(export.folder.joinpath)
        return Parent(path, weights, export.tokenizer(sys.maxsize), names)

    @classmethod
    def model_class(cls, architecture: str) -> type[Model]:
        """Returns one of the task's own, or imports `MODULE:CLASS` or `FILE.py:CLASS`."""
        if architecture in cls.architectures:
            return cls.architectures[architecture]
        module, _, name = architecture.rpartition(":")
        require(
            module and name,
            f"the architecture is {architecture!r}; it must be one of "
            f"{', '.join(cls.architectures)}, or your own as MODULE:CLASS",
        )
        found = getattr(_imported(module), name, None)
        if not (isinstance(found, type) and issubclass(found, Model)):
            raise UserError(f"{module} has no class {name} that extends common.nn.model.Model")
        return found

    def save(self, folder: epath.Path) -> None:
        """Writes the exported model that `load` opens."""
        settings, files = self.save_codec(folder)
        write_export(folder, self.task, settings, self.params, self.codec.tokenizer, files)

    def save_codec(self, folder: epath.Path) -> tuple[dict[str, Any], list[str]]:
        """Writes the codec's own files, and returns the model's settings and those files' names."""
        folder.mkdir(parents=True, exist_ok=True)
        own, files = self.codec.save(folder)
        settings = {
            "architecture": self.architecture,
            "model": asdict(self.model.config),
            "decoding": asdict(self.decoding),
            "data": self.data,
            **own,
            "text": asdict(self.codec.form),
        }
        if self.checkpoint:
            settings["checkpoint"] = self.checkpoint
        return settings, files

    @classmethod
    def export(
        cls,
        path: str | os.PathLike[str],
        output: str | os.PathLike[str],
        architecture: str | None = None,
        step: int | None = None,
        format: str = "transformers",
    ) -> str:
        """Writes the model that `load` would open as a folder in this format, and returns that."""
        require_choice("format", format, EXPORT_FORMATS)
        folder, writer = free_folder(output), cls.load(path, "float32", architecture, step)
        codec, card = writer.codec, writer.read_card()
        if format == "storygen":
            writer.save(epath.Path(folder))
            if card:
                (folder / CARD).write_text(card, encoding="utf-8")
            return str(folder)
        config, tensors = writer.model.for_transformers(writer.params)
        about = {"form": codec.form.name, "source": codec.source_text(), "card": card}
        return write_for_transformers(
            output, config, tensors, codec.tokenizer, codec.special, writer.decoding, **about
        )

    def decoding_for(self, sentences: Sequence[int] | None = None, **options: Any) -> Decoding:
        """Returns the settings with these options, and by default with room for `sentences`."""
        most = self.codec.max_tokens - len(self.codec.special.prefix)
        wanted = min(_SENTENCE_TOKENS * max(sentences or [0]), most)
        room = max(self.decoding.max_new_tokens, wanted)
        settings = self.decoding.override(max_new_tokens=room).override(**options)
        self.codec.special.require_room(settings.max_new_tokens, self.codec.max_tokens)
        return settings

    @staticmethod
    def _raw_texts(tokens: Iterable[Iterable[int]], prefix: Prefix) -> list[str]:
        texts = list(map(prefix.raw, tokens))
        if empty := texts.count(""):
            advice = "min_new_tokens (--min-new-tokens) keeps the model from ending so soon"
            log.warning("%d of %d texts are empty; %s", empty, len(texts), advice)
        return texts

    @staticmethod
    def _require_one_text(options: Mapping[str, Any]) -> None:
        require(
            "num_return_sequences" not in options,
            "generate returns one text; num_return_sequences goes with generate_many",
        )

    @staticmethod
    def _by_story(texts: list[str], sequences: int | None) -> list[Any]:
        if sequences is None:
            return texts
        return [texts[start : start + sequences] for start in range(0, len(texts), sequences)]


def _imported(module: str) -> Any:
    file = Path(module).expanduser()
    if file.suffix == ".py":
        require(file.is_file(), f"{module}: no such file")
        folder, module = str(file.resolve().parent), file.stem
    else:
        folder = os.getcwd()  # As `python -m` has it, so that a script finds the same module.
    if folder not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"cannot import {module}: {error}. Give its file, as FILE.py:CLASS"
        ) from None
    require(
        file.suffix != ".py" or file.samefile(found.__file__ or ""),
        f"{file}: another module has the name {module}; rename the file",
    )
    return found
