"""Scores a model on a split or on Story Cloze, or any system's endings against references.

python -m shgn_jax.evaluate --model runs/shgn_roc --split val --limit 1000
python -m shgn_jax.evaluate --model runs/shgn_roc --cloze cloze_test_val.csv
python -m shgn_jax.evaluate --predictions endings.txt --references test.response
"""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from common.base import cli
from common.base.errors import require
from common.base.outputs import claimed, write_files
from common.base.run_settings import training_facts
from common.base.stored import stamp
from common.commands.evaluate import evaluate_parser, refuse_all_but, run_evaluation
from common.commands.flags import add_decoding_flags, decoding_options
from common.data.corpus import Corpus, require_two_sentences
from common.data.roc import shgn_split
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.assessment import Assessment
from common.scoring.output import Output
from common.scoring.score_files import FORMAT_VERSION, score_files
from common.text.readers import read_stories
from common.text.reading import Reading
from shgn_jax import load

__all__ = ["cloze", "evaluate"]

_CLOZE_FLAGS = """model cloze limit batch_size output precision fields layout
    distributed coordinator num_processes process_id""".split()


def evaluate(
    model: str | os.PathLike[str],
    split: str = "test",
    limit: int | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    swap_contexts: bool = False,
    seed: int = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    **options: Any,
) -> dict[str, Any]:
    """Ends each story of the split, and scores the endings and the auxiliary heads.

    The options are the command's other flags, such as `precision`, `output` and `num_beams`.
    """
    # Here, so that scoring a file needs no JAX.
    from common.base.hosts import is_first_host
    from common.base.runtime import computed_with
    from shgn_jax import probes

    precision, assessment = options.pop("precision", "auto"), Assessment.taken_from("shgn", options)
    with assessment.claimed():
        writer = load(model, precision=precision)
        settings, to_corpus = asdict(writer.decoding_for(**options)), writer.codec.form.to_corpus
        corpus = Corpus.to_score(data, writer.data, shgn_split, assessment.reading)
        stories = corpus.read(split, limit)
        require_two_sentences(stories)
        assessment.check(len(stories))
    encoding = writer.encode(stories)

    tokens = writer.write_tokens(encoding, seed=seed, batch_size=batch_size, **options)
    outputs = []
    for row, story in zip(tokens, stories, strict=True):
        *context, ending = map(to_corpus, story.sentences)
        outputs.append(Output(writer.codec.tokenizer.decode(row), ending, " ".join(context)))
    facts = {
        **probes.head_accuracies(writer, encoding, batch_size),
        "decoding": {**settings, "seed": seed},
        **training_facts(model),
        **computed_with(writer.model.dtype),
        "data": corpus.record({split: stories}),
    }
    tallies = probes.perplexities(writer, encoding, batch_size, swap_contexts)
    scores, scored = assessment.record(outputs, tallies, facts)
    if is_first_host():
        assessment.save(scores, scored, model)
    return scores


def cloze(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    limit: int | None = None,
    *,
    batch_size: int = DEFAULT_BATCH_SIZE,
    output: str | os.PathLike[str] | None = None,
    precision: str = "auto",
    fields: str | None = None,
    layout: str | None = None,
) -> dict[str, Any]:
    """How often the right ending has the higher likelihood per token. A tie counts as half."""
    from common.base.hosts import is_first_host
    from common.base.runtime import computed_with
    from shgn_jax import probes

    require(limit is None or limit > 0, f"a limit of {limit} leaves no stories")
    with claimed(output):
        stories = read_stories(Path(data), Reading(fields, layout))[:limit]
        writer = load(model, precision=precision)
    scores = probes.cloze(writer, stories, batch_size)
    scores |= {**computed_with(writer.model.dtype), **stamp(FORMAT_VERSION)}
    if output and is_first_host():
        write_files(score_files(Path(output), scores, None))
    return scores


def main(argv: cli.Arguments = None) -> None:
    parser = evaluate_parser(__doc__)
    add = parser.add_argument
    add("--cloze", type=Path, metavar="FILE", help="for --model: Story Cloze, instead of a split")
    add(
        "--swap-contexts",
        action="store_true",
        help="for --model: add ppl_swapped, each ending's perplexity after another story",
    )
    add_decoding_flags(parser)
    args = parser.parse_args(argv)

    def evaluate_model(**options: Any) -> dict[str, Any]:
        if args.cloze:
            refuse_all_but(parser, args, _CLOZE_FLAGS, "does not go with --cloze")
            keys = "batch_size", "output", "precision", "fields", "layout"
            options = {key: vars(args)[key] for key in keys}
            return cloze(args.model, args.cloze, args.limit, **options)
        options |= {**decoding_options(args), "swap_contexts": args.swap_contexts}
        options["precision"] = args.precision
        return evaluate(args.model, args.split, args.limit, data=args.data, **options)

    run_evaluation("shgn", parser, args, evaluate_model)


if __name__ == "__main__":
    cli.run(main)
