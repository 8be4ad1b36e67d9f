"""The line that says how scores were computed, and so which of them compare."""

from dataclasses import dataclass

from common.base.errors import require

# Raise it whenever the same texts would get other scores, and say below which.
VERSION = 2
_PROCEDURE = "bleu:corpus,lower,punctuation-split|rouge:stemmed-f1"
# The scores that each version was the last to compute in its way.
_CORRECTED_AFTER = {1: {"repetition_published"}}


@dataclass(frozen=True)
class Signature:
    """Scores compare if their `paper` and `references` are equal, but for `outdated` ones."""

    paper: str
    references: str
    """A hash of the references' words."""
    bertscore: str = ""
    """BERTScore's model and layer, on which that score alone depends."""
    version: int = VERSION

    def __str__(self) -> str:
        text = f"v{self.version}|{_PROCEDURE}|published:{self.paper}|references:{self.references}"
        return f"{text}|bertscore:{self.bertscore}" if self.bertscore else text

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Returns the signature that `str` gave as `text`, in this release or an earlier one."""
        version, *rest = text.split("|")
        parts = {name: value for name, _, value in (part.partition(":") for part in rest)}
        require(
            version in [f"v{n + 1}" for n in range(VERSION)]
            and parts.keys() >= {"published", "references"},
            f"the signature {text!r} is damaged, or from a later release",
        )
        bertscore = parts.get("bertscore", "")
        return cls(parts["published"], parts["references"], bertscore, int(version[1:]))

    @property
    def outdated(self) -> set[str]:
        """The names of the scores that are now computed otherwise, whatever the texts.

        Version 1 also took decomposed accents for other letters, which moves any score of a text
        that has some.
        """
        return {x for last, own in _CORRECTED_AFTER.items() if self.version <= last for x in own}
