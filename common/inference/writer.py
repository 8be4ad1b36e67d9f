"""A trained model with its codec: loads, saves and writes, for either task."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from etils import epath

from common.base.errors import UserError, require
from common.base.runtime import inference_dtype, use_compilation_cache
from common.base.sharding import Placement
from common.data.codec import Codec
from common.nn.decoding import Decoding
from common.nn.model import Model
from common.nn.params import Params
from common.weights.export import Export, write_export
from common.weights.for_transformers import write_for_transformers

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

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], precision: str = "auto", architecture: str | None = None
    ) -> Self:
        """Opens an exported model. One of a user's own needs its `architecture` named again."""
        use_compilation_cache()
        export = Export.open(path, cls.task)
        name = architecture or export.architecture
        require(
            architecture or name in cls.architectures,
            f"{path}: is a model of the architecture {name}, and a model folder never runs code by "
            f"itself. If you have that class, name it: --architecture {name}",
        )
        kind = cls.model_class(name)
        model = kind(export.setting("model", kind.config_class()), inference_dtype(precision))
        codec: Any = cls.codec_class.load(export, model)
        params = Placement().replicate(export.params(model))
        return cls(name, model, params, codec, export.setting("decoding", Decoding), export.data)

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
        write_export(folder, self.task, settings, self.params, self.codec.tokenizer, files)

    @classmethod
    def export(
        cls,
        path: str | os.PathLike[str],
        output: str | os.PathLike[str],
        architecture: str | None = None,
    ) -> str:
        """Writes the model at `path` as a folder that `transformers` loads, and returns that."""
        writer = cls.load(path, "float32", architecture)
        config, tensors = writer.model.for_transformers(writer.params)
        codec, card = writer.codec, Export.open(path, cls.task).card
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
