"""The folder of a run, and the check that a command belongs to it."""

import contextlib
import json
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from etils import epath
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from common.base.config import flatten
from common.base.errors import UserError, require
from common.base.hosts import (
    is_first_host,
    largest_on_any_host,
    require_same_on_all_hosts,
    wait_for_hosts,
)
from common.base.paths import is_remote, plain_path
from common.base.run_settings import lasting_settings
from common.base.storage import (
    METRICS,
    MODEL,
    RUN_SETTINGS,
    locked,
    require_format,
    stamp,
    write_json,
    write_whole,
)
from common.nn.decoding import Decoding
from common.text.rules import NEWEST_RULES
from common.weights.card import CARD, with_settings
from common.weights.export import Export, is_exported, rewrite_setting

log = logging.getLogger("storygen")

FORMAT_VERSION = 1


class RunFolder:
    """The folder, on a disk or in a bucket, of a run's settings, metrics, checkpoints and model."""

    def __init__(self, workdir: str | os.PathLike[str]) -> None:
        self._is_remote = remote = is_remote(workdir)
        # Orbax takes absolute paths only.
        self.path = epath.Path(workdir if remote else os.path.abspath(os.path.expanduser(workdir)))
        self.model, self.metrics_file = self.path / MODEL, self.path / METRICS
        self.provenance_file = self.path / "provenance.json"
        self._settings_file = self.path / RUN_SETTINGS

    @property
    def finished(self) -> bool:
        return is_exported(self.model)

    @property
    def started(self) -> bool:
        """Whether the run has anything to lose, which before its first checkpoint it has not."""
        return self.finished or any(plain_path(self.path).glob("checkpoints/*/*"))

    @property
    def text_rules(self) -> int:
        """The version of the rules for sentences and spelling that the run goes on with."""
        if not (self.started and self._settings_file.exists()):
            return NEWEST_RULES
        return flatten(self._read_settings()).get("prepared.text_rules", 1)

    @property
    def origin(self) -> dict[str, Any]:
        """What a run that has started recorded of its `parent` and its `new_parameters`."""
        record = self._read_settings() if self.started and self._settings_file.exists() else {}
        return {key: record[key] for key in ("parent", "new_parameters") if key in record}

    def checkpoints(self, stage: str) -> epath.Path:
        return self.path / "checkpoints" / stage

    def require_writable(self) -> None:
        """Refuses a folder that cannot be written, and leaves nothing behind in trying."""
        plain_path(self.path)
        if self._is_remote or self.finished:
            return
        nearest = next(x for x in (self.path, *self.path.parents) if x.exists())
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise UserError(f"cannot write {self.path}: {error.strerror}") from None

    @contextlib.contextmanager
    def claimed(
        self,
        config: ConfigDict,
        data: dict[str, Any],
        defaults: ConfigDict,
        origin: Mapping[str, Any] | None = None,
    ) -> Iterator[None]:
        """Locks the folder, on the first host for all, and records or checks the run's settings.

        A run from a release that lacked a key did what that key's value in `defaults` does.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            held: bool | None = True
            if is_first_host() and not self.finished:
                lock = locked(Path(self.path) / ".lock", wait=False)
                held = None if self._is_remote else stack.enter_context(lock)
            if held is None:
                log.warning("%s cannot be locked here: start no second run in it", self.path)
            require(
                not largest_on_any_host(held is False),
                f"{self.path} is in use by another run; stop that one, or choose another --workdir",
            )
            self._record(config, data, defaults, origin or {})
            yield

    def validation_at(self, step: int) -> dict[str, Any] | None:
        """Returns the validation metrics logged at that step, or None if the log has lost them."""
        if not self.metrics_file.exists():
            return None
        for text in self.metrics_file.read_bytes().splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError):
                if "val_loss" in (line := json.loads(text)) and line["step"] == step:
                    return line
        return None

    def export(self, card: str, save: Callable[[epath.Path], None]) -> None:
        """Writes the card and calls `save` with the model's folder, on the first host only."""
        if is_first_host():
            self.model.mkdir(exist_ok=True)
            (self.model / CARD).write_text(card)
            save(self.model)
        wait_for_hosts()

    def settle_checkpoints(self, keep: bool, kind: str) -> None:
        """Deletes a finished run's checkpoints, or says how to. `kind` is the model's task."""
        folder = self.path / "checkpoints"
        if not (is_first_host() and folder.exists()):
            return
        if keep:
            files = [] if self._is_remote else list(Path(folder).rglob("*"))
            size = sum(file.stat().st_size for file in files if file.is_file())
            log.info(
                "The exported model does not need the checkpoints%s. To drop them, delete %s, or "
                "run this command with --config.train.keep_checkpoints=false",
                f" ({tqdm.format_sizeof(size, 'B')})" if size else "",
                folder,
            )
            return
        export = Export.open(self.model, kind)  # This refuses a file that has changed.
        for name in export.settings.get("checksums", ["model.safetensors", "tokenizer.json"]):
            file = self.model / name
            require(file.exists(), f"{file}: no such file, so the checkpoints are kept")
        folder.rmtree()
        log.info("Deleted the checkpoints, as train.keep_checkpoints is false")

    def _record(
        self,
        config: ConfigDict,
        data: dict[str, Any],
        defaults: ConfigDict,
        origin: Mapping[str, Any],
    ) -> None:
        """Records the settings of a new run, or checks them against those of an earlier one."""
        record = {**stamp(FORMAT_VERSION), **config.to_dict(), **origin, "prepared": data}
        shared = [lasting_settings(record), config.train.to_dict(), config.parallel.mode]
        require_same_on_all_hosts(shared, "their settings or stories")
        file, started = self._settings_file, self.started
        require(
            file.exists() or not started,
            f"{self.path} holds a run whose config.json is missing; choose another --workdir",
        )
        if file.exists():
            earlier = self._read_settings()
            parsers = flatten(earlier).get("prepared.parser"), data.get("parser")
            if started and parsers[0] != parsers[1]:
                log.warning("This run began with %s and now has %s; parses may differ", *parsers)
            differences = _differences(earlier, json.loads(json.dumps(record)), defaults)
            require(
                not (started and differences),
                f"{self.path} holds a run with other settings: {'; '.join(differences)}. "
                "Choose another --workdir.",
            )
            if is_first_host() and started:
                self._take_decoding(earlier, record["decoding"])
        if is_first_host() and not started:
            write_json(file, record)
        wait_for_hosts()
        # A listing, since NFS remembers for a while that a file was not there.
        seen = file.name in [entry.name for entry in self.path.iterdir()]
        require_same_on_all_hosts(
            [seen, started], "what they see in --workdir, which all must share"
        )

    def _take_decoding(self, earlier: dict[str, Any], decoding: dict[str, Any]) -> None:
        """Stores new decoding settings, which may change as they are only the model's defaults."""
        if Decoding(**decoding) == Decoding(**earlier["decoding"]):
            return
        log.info("The decoding settings have changed; the exported model gets the new ones")
        if self.finished:
            rewrite_setting(self.model, "decoding", decoding)
            if (card := self.model / CARD).exists():
                write_whole(card, with_settings(card.read_bytes().decode(), {"decoding": decoding}))
        write_json(self._settings_file, {**earlier, "decoding": decoding})

    def _read_settings(self) -> dict[str, Any]:
        file = self._settings_file
        try:
            earlier = json.loads(file.read_text())
            version = earlier["format_version"]
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{file}: not the settings of a run; choose another --workdir"
            ) from None
        require_format(file, version, FORMAT_VERSION)
        return earlier


def _differences(earlier: dict[str, Any], now: dict[str, Any], defaults: ConfigDict) -> list[str]:
    usual, before, after = map(lasting_settings, (defaults.to_dict(), earlier, now))
    if before.get("train.patience"):  # It counts validations, so their spacing must last too.
        for settings, record in ((before, earlier), (after, now)):
            settings["train.checkpoint_every"] = record["train"]["checkpoint_every"]
    # What was prepared is compared where both have it: a file that is not read has no hash.
    keys = {key for key in before if key in after or not key.startswith("prepared.")}
    keys |= usual.keys() & after.keys()
    before, after = usual | before, usual | after
    return [
        f"{key} was {before[key]!r} and is now {after.get(key)!r}"
        for key in sorted(keys)
        if before[key] != after.get(key)
    ]
