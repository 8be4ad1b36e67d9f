"""Scores a system's text against references."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from common.base.cache import fingerprint
from common.base.errors import UserError, require
from common.scoring.adherence import adherence, alignment
from common.scoring.output import Output, sentences, words
from common.scoring.overlap import repetition, rouge
from common.scoring.pitfalls import pitfalls
from common.scoring.published import published
from common.scoring.relatedness import Embed, relatedness
from common.scoring.scored import Scored
from common.scoring.signature import Signature
from common.scoring.tallies import Tally
from common.text.tokenizer import Tokenizer

Metric = Callable[[Sequence[Output]], Tally]
Check = Callable[[Sequence[Output]], Iterable[str]]


@dataclass(frozen=True)
class Scorer:
    paper: str
    """`etrica` or `shgn`: whose procedure the `_published` scores follow."""
    tokenizer: Tokenizer | None = None
    """BART's tokenizer, without which EtriCA's subword scores are left out."""
    embedders: Mapping[str, Embed] = field(default_factory=dict)
    """These give the vectors for coherence and relevance. A key is the scores' suffix."""
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    """The optional metrics, by name."""
    checks: Sequence[Check] = ()
    """Each warns of text that one of the embedders or metrics cannot read."""
    bertscore: str = ""
    """BERTScore's model and layer, which the signature records."""

    def signature(self, outputs: Sequence[Output]) -> Signature:
        references = fingerprint([words(output.composed().reference) for output in outputs])
        return Signature(self.paper, references[:12], self.bertscore)

    def score(self, given: Sequence[Output]) -> Scored:
        """Returns every score that these stories have the inputs for, and any warnings."""
        require(given, "there are no references to score against")
        scored, outputs = Scored(given), [output.composed() for output in given]
        predictions, references = [o.prediction for o in outputs], [o.reference for o in outputs]
        scored.add_tokens(list(map(words, predictions)), list(map(words, references)))
        scored.tallies.update(rouge(predictions, references))
        scored.tallies.update({name: metric(outputs) for name, metric in self.metrics.items()})
        if outputs[0].events:
            scored.tallies["event_adherence"] = adherence(outputs)
            try:
                scored.tallies["event_alignment"] = alignment(outputs)
            except UserError as error:  # No other score needs the parser.
                scored.warnings.append(f"Event alignment is left out, as {error}")
        if outputs[0].context is not None:
            stories = [(sentences(o.context or ""), sentences(o.prediction)) for o in outputs]
            scored.add_by_sentence("repetition", [repetition(*story, 3) for story in stories])
        for suffix, embed in self.embedders.items():
            for name, values in relatedness(outputs, embed).items():
                scored.add_by_sentence(name + suffix, values)
        by_the_paper = published(outputs, self.paper, self.tokenizer)
        scored.tallies.update(by_the_paper.tallies)
        scored.others.update(by_the_paper.others)
        for check in (pitfalls, *self.checks):
            scored.warnings.extend(check(outputs))
        scored.warnings.extend(by_the_paper.warnings)
        return scored

    def score_instead(self, outputs: Sequence[Output], predictions: Sequence[str]) -> Scored:
        """Returns the scores of another system's `predictions` for the same stories."""
        pairs = zip(outputs, predictions, strict=True)
        return self.score([replace(output, prediction=text) for output, text in pairs])
