"""Has a model end a split's stories, and scores its likelihoods and its heads."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from common.base.cache import fingerprint
from common.base.errors import UserError
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.evaluator import ModelResults
from common.inference.likelihood import scoring_batches, story_losses
from common.scoring.output import Output
from common.scoring.perplexity import perplexities, token_perplexity_key
from common.scoring.tallies import averaged, intervals
from common.text.story import Story
from common.training.validation import summed_terms
from shgn_jax.data.codec import Encoding
from shgn_jax.writer import EndingWriter


def score(
    writer: EndingWriter,
    stories: Sequence[Story],
    *,
    swap_contexts: bool = False,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    prefix: str | None = None,
    **options: Any,
) -> ModelResults:
    """Ends each story. With `swap_contexts`, also scores its ending after the next story."""
    recorded: dict[str, Any] = {"seed": seed, "prefix": prefix or ""}
    decoding = {**asdict(writer.decoding_for(**options)), **recorded}
    encoding, outputs = writer.encode(stories), []
    options |= {**recorded, "batch_size": batch_size}
    texts, _ = writer.write_encoded(stories, encoding, raw=True, **options)
    for text, story in zip(texts, stories, strict=True):
        *context, ending = map(writer.codec.form.to_corpus, story.sentences)
        outputs.append(Output(text, ending, " ".join(context)))
    examples, collator = encoding.examples, writer.collator(encoding)
    losses = story_losses(collator, writer.params, examples, batch_size).words
    references, is_exact = [x.reference for x in outputs], writer.model.has_exact_likelihood
    tallies, facts = perplexities(
        losses, losses[:, 0], references, writer.codec.tokenizer, is_exact
    )
    if swap_contexts:
        pairs = zip(examples, [*examples[1:], examples[0]], strict=True)
        swapped = [{**other, "target": own["target"]} for own, other in pairs]
        name = f"{token_perplexity_key(tallies)}_swapped"
        tallies[name] = story_losses(collator, writer.params, swapped, batch_size).words
    facts |= {**head_accuracies(writer, encoding, batch_size), "decoding": decoding}
    return ModelResults(outputs, tallies, facts)


def head_accuracies(writer: EndingWriter, encoding: Encoding, batch_size: int) -> dict[str, float]:
    """Returns each in percent, beside what always giving the commonest label scores."""
    wanted, scores = tuple(f"{name}_accuracy" for name in writer.model.labels), {}
    if not wanted:
        return {}
    batches = scoring_batches(writer.collator(encoding), encoding.examples, batch_size)
    for name, term in summed_terms(writer.model, writer.params, batches, wanted).items():
        head = name.removesuffix("_accuracy")
        (vector,) = writer.model.labels[head].reads
        counts = np.bincount(np.concatenate([x[vector] for x in encoding.examples]), minlength=1)
        scores[name] = 100 * float(term.mean)
        scores[f"{head}_majority"] = 100 * float(counts.max() / (sum(counts) or 1))
    return scores


def cloze(writer: EndingWriter, rights: Sequence[Story], batch_size: int) -> dict[str, Any]:
    """Returns how often the right ending has the higher likelihood per token."""
    wrongs = []
    for story in rights:
        if story.wrong_ending is None:
            raise UserError(f"{story.origin}: not a Story Cloze item, which has two endings")
        wrongs.append(replace(story, sentences=(*story.sentences[:-1], story.wrong_ending)))
    encoding = writer.encode([*rights, *wrongs])
    found = story_losses(writer.collator(encoding), writer.params, encoding.examples, batch_size)
    losses, lengths = found.words.T
    right, wrong = (losses / lengths).reshape(2, -1)
    marks = 50 * (np.sign(wrong - right) + 1)
    items = fingerprint([(story.sentences, story.wrong_ending) for story in rights])
    return {
        "count": len(rights),
        "cloze_accuracy": float(marks.mean()),
        "intervals": intervals({"cloze_accuracy": averaged(marks)}),
        "signature": f"v1|cloze|items:{items[:12]}",
    }
