"""Has a model write a split's stories, and scores its likelihoods, its planner and its heads."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from common.base.errors import require_seed
from common.data.examples import Example
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.evaluator import ModelResults
from common.inference.likelihood import scoring_batches, story_losses
from common.scoring.output import Output
from common.scoring.perplexity import SUBWORDS, perplexities
from common.scoring.published import etrica_perplexity
from common.text.story import Story
from common.training.validation import summed_terms
from etrica_jax.data.features import another_order
from etrica_jax.planning.event_graph import StoryPath, trigger_of
from etrica_jax.planning.extraction import chains_of, plans_of
from etrica_jax.planning.planner import progress_of
from etrica_jax.planning.scores import Plans, majority_scores, plan_tallies
from etrica_jax.writer import StoryWriter


def score(
    writer: StoryWriter,
    stories: Sequence[Story],
    *,
    events: str = "reference",
    planner: str | None = None,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    one_sentence_per_event: bool = False,
    prefix: str | None = None,
    **options: Any,
) -> ModelResults:
    """Writes each story from its first sentence and the kind of plan that `events` names."""
    require_seed(seed)
    plans: Plans
    plans = true_plans = plans_of(stories)
    if events == "planned":
        planner = writer.planner_named(planner)
        openings = {place: Story(x.sentences[:1], x.origin) for place, x in enumerate(stories)}
        plans = list(
            writer.plan_each(openings, None, seed, planner, batch_size, **options).values()
        )
    elif events == "shuffled":
        rng = np.random.default_rng(seed)
        plans = [[plan[place] for place in another_order(len(plan), rng)] for plan in plans]
    examples, to_corpus = writer.codec.encode_many(stories, plans), writer.codec.form.to_corpus

    counts = list(map(len, plans)) if one_sentence_per_event else None
    settings = writer.decoding_for(counts, **options)
    recorded: dict[str, Any] = {"seed": seed, "one_sentence_per_event": one_sentence_per_event}
    recorded["prefix"] = prefix or ""
    options |= {**recorded, "batch_size": batch_size}
    if events != "reference" and not settings.do_sample:  # The seed has done its work.
        del options["seed"]
    texts, outputs = writer.write(stories, plans, raw=True, **options), []
    for text, story, plan in zip(texts, stories, plans, strict=True):
        context, *rest = map(to_corpus, story.sentences)
        outputs.append(Output(text, " ".join(rest), context, tuple(map(to_corpus, plan))))

    losses = story_losses(writer.collator, writer.params, examples, batch_size)
    totals, lengths = losses.with_separators.T
    references, is_exact = [x.reference for x in outputs], writer.model.has_exact_likelihood
    tallies, facts = perplexities(
        losses.words, totals, references, writer.codec.tokenizer, is_exact
    )
    if SUBWORDS in tallies:
        facts["ppl_published"] = etrica_perplexity(totals, lengths + 1)  # Their labels hold <s>.
    facts["decoding"] = {**asdict(settings), **recorded, "events": events}
    if events == "planned":
        facts["decoding"]["planner"] = planner
        if settings.candidates > 1:  # Stored scores without this had one plan for each story.
            facts["decoding"]["plan_candidates"] = settings.candidates
        true_plans = [tuple(map(to_corpus, plan)) for plan in true_plans]
        tallies |= plan_tallies(plans, true_plans)
        facts |= majority_scores(writer.planner.commonest_triggers(), true_plans)
        if planner == "graph":
            facts |= trigger_prediction(writer, stories)
    elif events == "reference":
        facts |= order_accuracy(writer, stories, examples, batch_size)
    return ModelResults(outputs, tallies, facts)


def trigger_prediction(writer: StoryWriter, stories: Sequence[Story]) -> dict[str, float]:
    """Scores how well the planner foresees each trigger, from the context and the event before.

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
        both = np.exp(-np.mean(log_chances, axis=0))
        scores["trigger_ppl"], scores["trigger_unigram_ppl"] = both.tolist()
    return scores


def order_accuracy(
    writer: StoryWriter, stories: Sequence[Story], examples: Sequence[Example], batch_size: int
) -> dict[str, float]:
    """Scores HINT's order head on shuffled stories, beside always giving the commoner answer."""
    counts = [len(story.sentences) - 1 for story in stories]
    if "shuffled" not in writer.model.labels or max(counts) < 2:
        return {}
    # Similarities tell the collator a story's number of sentences. Their loss is not computed.
    examples = [
        {**example, "similarities": np.zeros(count**2, np.float32)}
        for example, count in zip(examples, counts, strict=True)
    ]
    batches = scoring_batches(writer.collator, examples, batch_size)
    terms = summed_terms(
        writer.model, writer.params, batches, ("order_accuracy", "order_positives")
    )
    right, yes = (100 * float(terms[name].mean) for name in ("order_accuracy", "order_positives"))
    return {"order_accuracy": right, "order_majority": max(yes, 100 - yes)}
