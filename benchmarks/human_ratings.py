"""How well each metric ranks stories as people did, as a Markdown table.

python -m benchmarks.human_ratings --next-chapter FILE.json --union FILE.txt --masked FOLDER

`--next-chapter` has the in-house ratings of ROCStories continuations of Xie et al. (2023), and
`--union` the votes of Guan and Huang (2020), whose ids are lines of HINT's test split, `--masked`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import scipy
from jaxtyping import Float

from common.base import cli
from common.base.errors import require
from common.inference.scorers import ScorerOptions
from common.scoring.optional import METRICS
from common.scoring.output import Output
from common.scoring.tallies import RESAMPLES, value_of
from common.text.files import read_lines, read_text

Rated = list[tuple[Output, float]]


def next_chapter(file: Path) -> Rated:
    """Returns each story with the mean of its five aspects."""
    return [
        (Output(own["story"], item["reference"], item["condition"]), fmean(own["scores"].values()))
        for item in json.loads(read_text(file))
        for own in item["generations"]
    ]


def union(file: Path, masked: Path) -> Rated:
    """Returns each story with the share of its raters who found it reasonable."""
    contexts, references = (read_lines(masked / f"test.{x}") for x in ("source", "target"))
    rated = []
    for line in read_lines(file):
        number, story, votes = line.split(" ||| ")
        context, reference = contexts[int(number)], references[int(number)]
        require(story.startswith(context), f"{file}: story {number} has another first sentence")
        output = Output(story.removeprefix(context).strip(), reference, context)
        rated.append((output, fmean(map(int, votes.split()))))
    return rated


def correlation(
    values: Float[np.ndarray, " stories"],
    ratings: Float[np.ndarray, " stories"],
    prompts: list[str],
) -> str:
    """Returns Spearman's rho with a 95% interval. Stories from one prompt are drawn together."""

    def rho(stories: np.ndarray) -> float:
        ranks = (scipy.stats.rankdata(x[stories]) for x in (values, ratings))
        with np.errstate(invalid="ignore"):  # A draw may have one value throughout.
            return float(np.corrcoef(*ranks)[0, 1])

    groups = [np.flatnonzero(np.array(prompts) == prompt) for prompt in dict.fromkeys(prompts)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resampled = [rho(np.concatenate([groups[n] for n in draw])) for draw in draws]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return f"{rho(np.arange(len(values))):.2f} [{low:.2f}, {high:.2f}]"


def correlations(rated: Rated, options: ScorerOptions) -> Iterator[tuple[str, str]]:
    """Yields the name and correlation of each plain score that a single story has."""
    outputs, ratings = [output for output, _ in rated], np.array([rating for _, rating in rated])
    for name, tally in options.build()[0].score(outputs).tallies.items():
        if not name.endswith("_published"):
            has = tally[:, 1] > 0
            prompts = [o.context or "" for o, kept in zip(outputs, has, strict=True) if kept]
            yield name, correlation(value_of(name, tally[has]), ratings[has], prompts)


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    for flag in ("--next-chapter", "--union", "--masked"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--glove", metavar="FILE")
    parser.add_argument("--sentence-encoder", metavar="NAME")
    parser.add_argument("--metrics", default=METRICS, metavar="NAME,...")
    args = parser.parse_args(argv)
    options = ScorerOptions("shgn", args.glove, args.sentence_encoder, metrics=args.metrics)
    sets = next_chapter(args.next_chapter), union(args.union, args.masked)
    first, second = (dict(correlations(rated, options)) for rated in sets)
    print("| Score | The Next Chapter | UNION |\n|---|---|---|")
    for name in first:
        print(f"| `{name}` | {first[name]} | {second[name]} |")


if __name__ == "__main__":
    cli.run(main)
