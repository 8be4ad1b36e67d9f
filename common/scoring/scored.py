"""One system's scores, with the stories that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from common.scoring.output import Output
from common.scoring.overlap import Texts, bleu, distinct4, lr2
from common.scoring.tallies import Tallies, averaged, by_place, value_of


@dataclass(frozen=True)
class Scored:
    outputs: Sequence[Output]
    tallies: Tallies = field(default_factory=dict)
    """The scores that are sums over stories, and so have intervals and significance."""
    others: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    """Sentences that say where a score is about something other than the system."""

    @property
    def values(self) -> dict[str, Any]:
        summed = {name: float(value_of(name, rows.sum(0))) for name, rows in self.tallies.items()}
        return summed | self.others

    def add_tokens(self, predictions: Texts, references: Texts, suffix: str = "") -> None:
        """Adds the scores that are counted on tokens: BLEU, LR-2 and distinct-4."""
        self.tallies.update(bleu(predictions, references, suffix))
        self.tallies[f"lr2{suffix}"] = lr2(predictions)
        self.others[f"distinct4{suffix}"] = distinct4(predictions)

    def add_by_sentence(self, name: str, values: Sequence[Sequence[float]]) -> None:
        """Adds a score from the values of each story's sentences.

        An empty story scores zero, and one too short to have a value is left out. If most are too
        short, as endings are for coherence, there is no score.
        """
        if 2 * sum(map(bool, values)) >= sum(bool(o.prediction.strip()) for o in self.outputs) > 0:
            self.others[f"{name}_by_sentence"] = by_place(values)
            self.tallies[name] = averaged(
                fmean(own) if own else None if output.prediction.strip() else 0
                for own, output in zip(values, self.outputs, strict=True)
            )
