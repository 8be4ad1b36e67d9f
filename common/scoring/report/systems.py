"""Groups runs: by their references into tables, and by their settings into systems."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from common.base.cache import fingerprint
from common.base.errors import require
from common.scoring.perplexity import token_perplexity_key
from common.scoring.report.runs import Run, is_number


@dataclass(frozen=True, eq=False)
class System:
    """Runs that differ only in seed."""

    name: str
    runs: list[Run]

    @property
    def models(self) -> list[list[Run]]:
        """The runs of each trained model, which differ only in their decoding seed."""
        found: dict[Hashable, list[Run]] = {}
        for run in self.runs:
            found.setdefault(_model(run), []).append(run)
        return list(found.values())

    def has(self, key: str) -> bool:
        return all(is_number(run.scores.get(key)) for run in self.runs)


def group_by_references(runs: Sequence[Run]) -> list[list[Run]]:
    """Returns the runs that can stand in one table, whichever release scored them."""
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.signature.paper, run.signature.references), []).append(run)
    return list(groups.values())


def group_seeds(runs: Sequence[Run]) -> list[System]:
    """Returns the systems among runs with the same references, in the order first given."""
    groups: dict[Hashable, list[Run]] = {}
    seen: dict[Hashable, list[Run]] = {}
    for run in runs:
        system = run.shared_name or run.training.get("settings") or _model(run)
        key = system, fingerprint(run.settings)
        # One run that was scored twice is no second seed, and gets a row of its own.
        earlier = seen.setdefault((key, _model(run), run.decoding_seed), [])
        for other in earlier:
            require(
                not run.shared_name or (other.source == run.source and run.source.is_dir()),
                f"{other.source} and {run.source} are the same run, not two seeds of "
                f"{run.shared_name}",
            )
        groups.setdefault((key, len(earlier)), []).append(run)
        earlier.append(run)
    return _named(list(groups.values()))


def _model(run: Run) -> Hashable:
    if run.training:
        return run.training["settings"], run.training["seed"]
    # Only one model gives the references this very perplexity.
    if is_number(perplexity := run.scores.get(token_perplexity_key(run.scores))):
        return perplexity
    if run.shared_name:
        return run.scores.get("predictions_sha256")
    return run.name


def _named(groups: Sequence[Sequence[Run]]) -> list[System]:
    stems = [_stem(runs) for runs in groups]
    systems: list[System] = []
    for runs, stem in zip(groups, stems, strict=True):
        namesakes = [own[0] for own, other in zip(groups, stems, strict=True) if other == stem]
        name = stem
        if len({run.shared_name or run.training.get("settings") for run in namesakes}) > 1:
            name = _joined(runs)
        # Evaluations of one model are named after the settings in which they differ.
        counts = Counter(mark for run in namesakes for mark in _marks(run))
        marks = [x for x in _marks(runs[0]) if counts[x] < len(namesakes) or x.startswith("step=")]
        suffix = f" ({', '.join(marks)})" if marks else ""
        if name + suffix in [system.name for system in systems]:
            suffix += f" (row {len(systems) + 1})"
        renamed = []
        for run in runs:
            is_shared = sum(other.name == run.name for other in runs) > 1
            seed = f" (seed={run.decoding_seed})" if is_shared else ""
            renamed.append(replace(run, name=run.name + suffix + seed))
        systems.append(System(name + suffix, renamed))
    return systems


def _stem(runs: Sequence[Run]) -> str:
    """`full` for `full-1` and `full-2`, or for `full, seed 1` and `full, seed 2`."""
    if runs[0].shared_name:
        return runs[0].shared_name
    stems = {re.sub(r"[-_,. ]*(seed[-_= ]?)?\d+$", "", run.name) for run in runs}
    is_numbered = len({run.name for run in runs}) > 1 and len(stems) == 1 and all(stems)
    return stems.pop() if is_numbered else _joined(runs)


def _joined(runs: Sequence[Run]) -> str:
    return " / ".join(dict.fromkeys(run.name for run in runs))


def _marks(run: Run) -> list[str]:
    marks = [f"{key}={value}" for key, value in run.settings.items()]
    marks.append(f"v{run.signature.version}")
    if run.signature.bertscore:
        marks.append(f"bertscore={run.signature.bertscore}")
    return marks
