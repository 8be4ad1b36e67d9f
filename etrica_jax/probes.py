"""The scores of the planner and of HINT's order head, which need no written text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from common.data.examples import Example
from common.inference.likelihood import scoring_batches
from common.text.story import Story
from common.training.validation import summed_terms
from etrica_jax.planning.event_graph import StoryPath, trigger_of
from etrica_jax.planning.extraction import chains_of
from etrica_jax.planning.planner import progress_of
from etrica_jax.writer import StoryWriter


def trigger_prediction(writer: StoryWriter, stories: Sequence[Story]) -> dict[str, float]:
    """How well the planner foresees each true event's trigger, from the context and the one before.

    Beside it, what the triggers' frequency alone gives. An unseen trigger is a miss for both, and
    is left out of their perplexities.
    """
    planner, steps = writer.planner, 0
    frequencies = np.bincount(planner.target_triggers) / len(planner.target_triggers)
    hits, log_chances = np.zeros(2), []
    chains = tqdm(chains_of(stories), "Foreseeing", leave=False, delay=2)
    for story, chain in zip(stories, chains, strict=True):
        words, events = StoryPath.of(story.sentences[0], chain, writer.codec.form)
        relevance, steps = planner.relevance(words), steps + len(events) - 1
        for place, progress in enumerate(progress_of(len(events) - 1), 1):
            true = planner.trigger_ids.get(trigger_of(events[place]), len(frequencies))
            if true < len(frequencies) and frequencies[true]:
                chances = planner.chances(relevance, events[place - 1], progress)
                guesses = np.stack([np.bincount(planner.target_triggers, chances), frequencies])
                hits += guesses.argmax(1) == true
                log_chances.append(np.log(guesses[:, true]))
    scores = {"trigger_unseen": 100 * (1 - len(log_chances) / steps)}
    scores["trigger_accuracy"], scores["trigger_majority"] = (100 * hits / steps).tolist()
    if log_chances:
        perplexities = np.exp(-np.mean(log_chances, axis=0))
        scores["trigger_ppl"], scores["trigger_unigram_ppl"] = perplexities.tolist()
    return scores


def order_accuracy(
    writer: StoryWriter, stories: Sequence[Story], examples: Sequence[Example], batch_size: int
) -> dict[str, float]:
    """In percent, on shuffled stories, beside what always giving the commoner answer scores."""
    counts = [len(story.sentences) - 1 for story in stories]
    if not writer.model.config.order_weight or max(counts) < 2:
        return {}
    task = replace(writer.task, max_sentences=max(counts))
    # Similarities tell the task a story's number of sentences. Their loss is not computed.
    examples = [
        {**example, "similarities": np.zeros(count**2, np.float32)}
        for example, count in zip(examples, counts, strict=True)
    ]
    batches = scoring_batches(task, examples, batch_size)
    terms = summed_terms(task, writer.params, batches, ("order_accuracy", "order_positives"))
    right, yes = (100 * float(terms[name].mean) for name in ("order_accuracy", "order_positives"))
    return {"order_accuracy": right, "order_majority": max(yes, 100 - yes)}
