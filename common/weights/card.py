"""An exported model's card: how to use it, and its data, settings and scores."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from common.base.config import flatten
from common.scoring.perplexity import SUBWORDS
from common.scoring.report.columns import PERPLEXITIES, PLAIN
from common.scoring.report.formats import markdown_text
from common.scoring.report.tables import HEADINGS, cell

CARD = "README.md"

_FRONT = "---\nlanguage: en\ntags: [story-generation, storygen-jax]\n---"
_NO_SCORES = "`evaluate --model` on the run folder adds its scores here."
_CHECKED = (
    "These weights are those of step {step:,}, with a validation loss of {val_loss:.3f} "
    "and a perplexity of {val_ppl:.2f}. That is the {definition}"
)
_OVERLAP = "bleu1", "bleu2", "bleu4", "rouge1", "rouge2", "rougeL"


def make_card(
    introduction: str,
    config: Mapping[str, Any],
    data: Mapping[str, Any],
    validation: Mapping[str, Any] | None,
    perplexity: str = SUBWORDS,
    *,
    parent: Mapping[str, str] | None = None,
) -> str:
    """`validation` is the exported checkpoint's logged line, and `perplexity` its kind's name."""
    definition = PLAIN[perplexity].definition.removeprefix("The ")
    splits = [[name, f"{n:,}", data["sha256"][name]] for name, n in data["stories"].items()]
    settings = [f"{key} = {json.dumps(_short(x))}" for key, x in flatten(config).items()]
    parts = [
        _FRONT,
        _marked("introduction", introduction),
        "## Data",
        f"From {_source(data)}. The model repeats the biases of these stories, and of the "
        "pretrained weights that the settings name. The licences of both apply to it.",
        _table(["Split", "Stories", "SHA-256"], splits),
        _parentage(parent) if parent else "",
        "## Scores",
        _CHECKED.format(**validation, definition=definition) if validation else "",
        _marked("scores", _NO_SCORES),
        "## Settings",
        "\n".join(["```", *settings, "```"]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def with_scores(card: str, evaluations: Sequence[Mapping[str, Any]]) -> str:
    perplexities = [key for key in PERPLEXITIES if any(key in scores for scores in evaluations)]
    columns, rows = [*_OVERLAP, *perplexities, "distinct4"], []
    for scores in evaluations:
        ((split, count),) = scores["data"]["stories"].items()
        figures = [cell(scores, key, {}).value for key in columns]
        stories = f"{count:,} of {_source(scores['data'])}, {split}"
        if unknown := scores.get("tokens", {}).get("unknown_words"):
            stories += f" ({unknown:,} of {scores['tokens']['reference_words']:,} words unknown)"
        search = _search(scores["decoding"])
        if scores.get("precision", "float32") != "float32":
            search += f", `precision={scores['precision']}`"
        rows.append([stories, search, *figures])
    table = _table(["Stories", "Decoding", *(HEADINGS[key] for key in columns)], rows)
    definitions = "\n".join(f"- {HEADINGS[key]}: {PLAIN[key].definition}" for key in perplexities)
    return _rewritten(card, "scores", f"{table}\n\n{definitions}")


def with_settings(card: str, config: Mapping[str, Any]) -> str:
    """Rewrites the lines of these settings, and adds those that an earlier release lacked."""
    lines = {key: f"{key} = {json.dumps(x)}" for key, x in flatten(config).items()}
    setting = re.compile(r"(?m)^([\w.]+) = [^\r\n]*")
    if present := [key for key in setting.findall(card) if key in lines]:
        lines[present[-1]] += "".join(f"\n{x}" for key, x in lines.items() if key not in present)
    return setting.sub(lambda line: lines.get(line[1], line[0]), card)


def with_checkpoint(card: str, stage: str, step: int) -> str:
    """Returns a run's card for the weights of one of its checkpoints."""
    note = f"These weights are a checkpoint's, of step {step:,} in the stage `{stage}`."
    return card.replace("## Scores\n", f"## Scores\n\n{note}\n", 1)


def with_introduction(card: str, introduction: str) -> str:
    """For the same model in another format."""
    return _rewritten(card, "introduction", introduction) if card else introduction


def _parentage(parent: Mapping[str, str]) -> str:
    name = markdown_text(_short(parent["name"].rstrip("/").removesuffix("/model")))
    return (
        f"It was fine-tuned from {name}, whose weights have the SHA-256 {parent['sha256']}. "
        "What that model was trained on has shaped this one too."
    )


def _marked(part: str, text: str) -> str:
    """Only what lies between such marks is ever rewritten, so a card can be edited."""
    return f"<!-- {part} -->\n{text.strip()}\n<!-- end of {part} -->"


def _rewritten(card: str, part: str, text: str) -> str:
    pattern = f"(?s)<!-- {part} -->.*?<!-- end of {part} -->"
    return re.sub(pattern, lambda _: _marked(part, text), card, count=1)


def _search(decoding: Mapping[str, Any]) -> str:
    """The settings that had an effect."""
    shown = ["top_p", "temperature", "candidates"] if decoding["do_sample"] else ["num_beams"]
    shown += ["length_penalty"] * (decoding["num_beams"] > 1)
    shown += ["seed"] * (
        decoding["do_sample"] or decoding.get("events", "reference") != "reference"
    )
    if decoding["do_sample"] and decoding.get("top_k"):
        shown.insert(0, "top_k")
    others = "no_repeat_ngram_size one_sentence_per_event events planner"
    others += " strict_top_p min_new_tokens max_new_tokens"
    parts = [f"`{key}={decoding[key]}`" for key in [*shown, *filter(decoding.get, others.split())]]
    if prefix := decoding.get("prefix"):
        parts.append(f"`prefix=`{markdown_text(' '.join(prefix.split()))}")
    return ", ".join(parts)


def _source(data: Mapping[str, Any]) -> str:
    if data["path"] is None:
        return "WritingPrompts" if data.get("corpus") == "wp" else "ROCStories"
    return markdown_text(" ".join(_short(data["path"]).split()))


def _short(setting: Any) -> Any:
    """A card is for publishing, so a path keeps only its last part."""
    if not isinstance(setting, str):
        return setting
    parts = [part.strip() for part in setting.split(",")]
    return ",".join(
        Path(x).name if x.startswith(("/", "~")) or os.path.exists(x) else x for x in parts
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
