"""Scores a model on a split, or any system's stories against references.

python -m etrica_jax.evaluate --model runs/roc --split val --limit 500 --events planned
python -m etrica_jax.evaluate --predictions stories.txt --references test.target
"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from common.base import cli
from common.base.errors import require_choice, require_seed
from common.base.run_settings import training_facts
from common.commands.evaluate import evaluate_parser, run_evaluation
from common.data.corpus import Corpus
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.assessment import Assessment
from common.inference.scorers import BART
from common.scoring.output import Output
from common.scoring.published import etrica_perplexity
from etrica_jax import load
from etrica_jax.corpora import CORPORA
from etrica_jax.extraction import plans_of
from etrica_jax.flags import add_writing_flags, writing_options
from etrica_jax.shuffling import another_order

__all__ = ["evaluate"]

_EVENTS = "reference", "planned", "shuffled"


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    events: str = "reference",
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    one_sentence_per_event: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes each story from its first sentence and a plan, and scores the results.

    The `events` are its own (`reference`), those in another order (`shuffled`), or `planned`.
    The options are the command's other flags, such as `precision`, `output` and `top_p`.
    """
    # Here, so that scoring a file needs no JAX.
    from common.base.hosts import is_first_host
    from common.base.runtime import computed_with
    from common.inference.likelihood import story_losses
    from etrica_jax import probes

    require_choice("--events, with --model,", events, _EVENTS)
    precision = options.pop("precision", "auto")
    assessment = Assessment.taken_from("etrica", options)
    with assessment.claimed():
        writer = load(model, precision=precision)
        is_sampled = writer.decoding_for(0, **options).do_sample
        corpus = Corpus.to_score(
            data, writer.data, CORPORA[writer.data["corpus"]], assessment.reading
        )
        stories = writer.trimming.apply(corpus.read(split, limit), writer.codec, split)
        assessment.check(len(stories))
    plans: Sequence[Sequence[str]]
    if events == "planned":
        plans = list(writer.plan_each(dict(enumerate(stories)), seed=seed).values())
    else:
        plans = _shuffled(plans_of(stories), seed) if events == "shuffled" else plans_of(stories)
    examples = writer.codec.encode_many(stories, plans)

    settings = writer.decoding_for(max(map(len, plans)) if one_sentence_per_event else 0, **options)
    options |= {"one_sentence_per_event": one_sentence_per_event, "batch_size": batch_size}
    if is_sampled or events == "reference":  # Otherwise the seed has done its work, on the plans.
        options["seed"] = seed
    texts = writer.write(stories, plans, raw=True, **options)
    to_corpus = writer.codec.form.to_corpus
    outputs = [
        Output(
            text,
            writer.codec.reference(story),
            to_corpus(story.sentences[0]),
            tuple(map(to_corpus, plan)),
        )
        for text, story, plan in zip(texts, stories, plans, strict=True)
    ]
    losses = story_losses(writer.task, writer.params, examples, batch_size)
    totals, lengths = losses.with_separators.T
    facts = {
        "ppl_published": etrica_perplexity(totals, lengths + 1),  # The authors' labels hold <s>.
        "decoding": {
            **asdict(settings),
            "seed": seed,
            "one_sentence_per_event": one_sentence_per_event,
            "events": events,
        },
        **training_facts(model),
        **computed_with(writer.model.dtype),
        "data": {**corpus.record({split: stories}), "corpus": writer.data["corpus"]},
    }
    if events == "planned":
        facts |= probes.trigger_prediction(writer, stories)
    elif events == "reference":
        facts |= probes.order_accuracy(writer, stories, examples, batch_size)
    scores, scored = assessment.record(outputs, {"ppl": losses.words}, facts)
    if is_first_host():
        assessment.save(scores, scored, model)
    return scores


def _shuffled(plans: Sequence[Sequence[str]], seed: int) -> list[list[str]]:
    require_seed(seed)
    rng = np.random.default_rng(seed)
    return [[plan[place] for place in another_order(len(plan), rng)] for plan in plans]


def main(argv: cli.Arguments = None) -> None:
    parser = evaluate_parser(__doc__)
    add = parser.add_argument
    add(
        "--events",
        help=f"for --model: {' or '.join(_EVENTS)} (default: reference); "
        "for --predictions: a file with a plan a line, as a | b",
    )
    add("--tokenizer", metavar="NAME", help=f"for the paper's subword scores (default: {BART})")
    add_writing_flags(parser)
    args = parser.parse_args(argv)

    def evaluate_model(**options: Any) -> dict[str, Any]:
        options |= {**writing_options(args), "events": args.events or "reference"}
        options["precision"] = args.precision
        return evaluate(args.model, args.split, args.limit, data=args.data, **options)

    run_evaluation("etrica", parser, args, evaluate_model)


if __name__ == "__main__":
    cli.run(main)
