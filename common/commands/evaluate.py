"""What the two `evaluate` commands share. Scoring a file imports no JAX."""

import argparse
import json
import logging
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from common.base.cli import add_host_flags, add_reading_flags, make_parser, positive_int
from common.base.errors import require
from common.commands.flags import add_loading_flags, decoding_options
from common.inference import MODEL_HELP
from common.inference.evaluator import Evaluator
from common.scoring.optional import BERTSCORE_MODEL, METRICS
from common.scoring.texts import listed_outputs, read_outputs
from common.text.lists import listed
from common.text.story import SPLITS

log = logging.getLogger("storygen")

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_NOT_FOR_LISTS = {"paper", "fields", "layout", "save_predictions"}
_MODEL_FLAGS = "split", "limit", "data", "precision", "architecture", "step"


def evaluate_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description)
    system = parser.add_mutually_exclusive_group(required=True)
    system.add_argument("--model", metavar="DIR", help=MODEL_HELP)
    system.add_argument("--predictions", type=Path, metavar="FILE", help="any system's text")
    add = parser.add_argument
    add("--references", type=Path, metavar="FILE", help="a line for each line of --predictions")
    add("--contexts", type=Path, metavar="FILE", help="the same, for repetition and relevance")
    add("--split", choices=SPLITS, default="test", help="for --model (default: test)")
    add("--limit", type=positive_int, metavar="N", help="for --model: the first N stories only")
    add(
        "--data",
        metavar="PATH",
        help="for --model: another folder of splits, or a file to score whole",
    )
    add("--save-predictions", type=Path, metavar="FILE", help="keep what --model wrote")
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="write the scores here too, and each story's beside them, for storygen-report",
    )
    add = parser.add_argument_group("more scores").add_argument
    add("--metrics", default=(), metavar="NAME,...", help=f"add any of {', '.join(METRICS)}")
    add("--bertscore-model", metavar="NAME", help=f"a BERT or RoBERTa (default: {BERTSCORE_MODEL})")
    add("--bertscore-layer", type=positive_int, metavar="N", help="default: the model's usual one")
    add("--glove", metavar="FILE", help="coherence and relevance, from these word vectors")
    add(
        "--sentence-encoder",
        nargs="?",
        const=_MINILM,
        metavar="NAME",
        help=f"the same, as *_encoder, from this model (default: {_MINILM})",
    )
    add("--baselines", action="store_true", help="also score trivial systems, such as copying")
    add("--against", metavar="FILE", help="test the difference from this system's predictions")
    add_reading_flags(parser)
    add_loading_flags(parser)
    add_host_flags(parser)
    return parser


def score_lists(
    paper: str, predictions: Any, references: Any, contexts: Any, events: Any, /, **options: Any
) -> dict[str, Any]:
    """Returns what `--predictions` prints for files that hold these lists."""
    known = {field.name for field in fields(Evaluator)} - _NOT_FOR_LISTS
    if paper != "etrica":
        known.remove("tokenizer")
    unknown = ", ".join(sorted(options.keys() - known))
    require(not unknown, f"unknown options: {unknown}; score takes {', '.join(sorted(known))}")
    outputs = listed_outputs(predictions, references, contexts, events)
    if options.get("against") is not None:
        options["against"] = listed("against", options["against"])
    evaluator = Evaluator(paper, **options)
    with evaluator.claimed():
        evaluator.check(len(outputs))
        scores, scored = evaluator.record(outputs)
    evaluator.save(scores, scored)
    return scores


def refuse_all_but(
    parser: argparse.ArgumentParser, args: argparse.Namespace, known: Collection[str], why: str
) -> None:
    """Raises a `UserError` if a flag outside `known` was given, as it would have no effect."""
    for name, value in vars(args).items():
        is_stray = name not in known and value != parser.get_default(name)
        require(not is_stray, f"--{name.replace('_', '-')} {why}")


def run_evaluation(
    paper: str,
    parser: argparse.ArgumentParser,
    args: argparse.Namespace,
    evaluate_model: Callable[..., dict[str, Any]],
) -> None:
    """Scores a file, or calls `evaluate_model` with the flags that both tasks have."""
    given = vars(args)
    options = {field.name: given[field.name] for field in fields(Evaluator) if field.name in given}
    if args.predictions:
        for_files = {"predictions", "references", "contexts", "events", *options}
        refuse_all_but(parser, args, for_files - {"save_predictions"}, "goes with --model")
        require(args.references, "--predictions needs --references")
        events = Path(args.events) if given.get("events") else None
        evaluator = Evaluator(paper, **options)
        with evaluator.claimed():
            outputs = read_outputs(
                args.predictions, args.references, args.contexts, events, evaluator.reading
            )
            if not args.contexts:
                log.info("Repetition, relevance and the copying baseline need --contexts")
            scores, scored = evaluator.record(outputs)
        evaluator.save(scores, scored)
        print(json.dumps(scores, indent=1))
    else:
        from common.base.hosts import join_hosts, write_results

        for_models = given.keys() - {"references", "contexts"}
        refuse_all_but(parser, args, for_models, "goes with --predictions")
        join_hosts(args)
        options |= decoding_options(args) | {key: given[key] for key in _MODEL_FLAGS}
        write_results([json.dumps(evaluate_model(args.model, **options), indent=1)])
