"""How many stories come back exactly from the corpus' form to ordinary text.

python -m benchmarks.round_trip --stories FILE [--held-out 5000]

The file has a story on each line, as written, with tabs between its sentences. The last stories
are measured, and the others teach the spellings.
"""

from collections.abc import Sequence
from pathlib import Path

from common.base import cli
from common.base.errors import require
from common.text.capitals import learn_casing
from common.text.forms import TextForm
from common.text.names import names_in

HELD_OUT = 5000


def read_stories(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines() if line]


def round_trip(stories: Sequence[Sequence[str]], held_out: int = HELD_OUT) -> dict[str, float]:
    """Returns the share of exact stories for each form and prompt, and of those with new names."""
    require(0 < held_out < len(stories), f"--held-out must be from 1 to {len(stories) - 1}")
    casing = learn_casing(sentence for story in stories[:-held_out] for sentence in story)
    measured, counts = stories[-held_out:], {}
    for form in (TextForm("masked", casing), TextForm("lower", casing)):
        texts = [" ".join(map(form.to_corpus, story)) for story in measured]
        for prompt, sentences in (("first sentence", 1), ("whole story", None)):
            counts[f"{form.name}, given the {prompt}"] = sum(
                form.to_ordinary(text, story[:sentences]) == " ".join(story)
                for text, story in zip(texts, measured, strict=True)
            )
    counts["with a name that the first sentence lacks"] = sum(
        not _names(story) <= _names(story[:1]) for story in measured
    )
    return {name: count / held_out for name, count in counts.items()}


def _names(sentences: Sequence[str]) -> set[str]:
    return {match[0] for sentence in sentences for match, _ in names_in(sentence)}


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--stories", required=True, type=Path, metavar="FILE")
    parser.add_argument("--held-out", type=int, default=HELD_OUT, metavar="N")
    args = parser.parse_args(argv)
    for name, share in round_trip(read_stories(args.stories), args.held_out).items():
        print(f"{name}: {share:.1%}")


if __name__ == "__main__":
    cli.run(main)
