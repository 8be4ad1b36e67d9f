"""The scores that come from the model itself, and not from text that it wrote."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from common.base.cache import fingerprint
from common.base.errors import UserError
from common.inference.likelihood import scoring_batches, story_losses
from common.scoring.tallies import Tallies, averaged, intervals
from common.text.story import Story
from common.training.validation import summed_terms
from shgn_jax.writer import Encoding, EndingWriter

_LABELS = {"sentiment_accuracy": "sentiment", "clue_accuracy": "clues"}


def perplexities(
    writer: EndingWriter, encoding: Encoding, batch_size: int, swap_contexts: bool
) -> Tallies:
    task, examples, _ = encoding
    sets = {"ppl": examples}
    if swap_contexts:
        pairs = zip(examples, [*examples[1:], examples[0]], strict=True)
        sets["ppl_swapped"] = [{**other, "target": own["target"]} for own, other in pairs]
    return {
        name: story_losses(task, writer.params, x, batch_size).words for name, x in sets.items()
    }


def head_accuracies(writer: EndingWriter, encoding: Encoding, batch_size: int) -> dict[str, float]:
    """In percent, each beside what always giving the commonest label scores."""
    (task, examples, _), scores = encoding, {}
    batches = scoring_batches(task, examples, batch_size)
    for name, term in summed_terms(task, writer.params, batches, "_accuracy").items():
        counts = np.bincount(np.concatenate([e[_LABELS[name]] for e in examples]), minlength=1)
        scores[name] = 100 * float(term.mean)
        scores[name.replace("accuracy", "majority")] = 100 * float(
            counts.max() / (sum(counts) or 1)
        )
    return scores


def cloze(writer: EndingWriter, rights: Sequence[Story], batch_size: int) -> dict[str, Any]:
    wrongs = []
    for story in rights:
        if story.wrong_ending is None:
            raise UserError(f"{story.origin}: not a Story Cloze item, which has two endings")
        wrongs.append(replace(story, sentences=(*story.sentences[:-1], story.wrong_ending)))
    task, examples, _ = writer.encode([*rights, *wrongs])
    losses, lengths = story_losses(task, writer.params, examples, batch_size).words.T
    right, wrong = (losses / lengths).reshape(2, -1)
    marks = 50 * (np.sign(wrong - right) + 1)
    items = fingerprint([(story.sentences, story.wrong_ending) for story in rights])
    return {
        "count": len(rights),
        "cloze_accuracy": float(marks.mean()),
        "intervals": intervals({"cloze_accuracy": averaged(marks)}),
        "signature": f"v1|cloze|items:{items[:12]}",
    }
