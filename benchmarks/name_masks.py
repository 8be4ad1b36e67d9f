"""How well the name masker agrees with the masks of the EtriCA paper's corpus.

python -m benchmarks.name_masks --cased FOLDER --masked FOLDER

`--cased` holds SHGN's split of ROCStories, and `--masked` HINT's. The first's test and val stories
are the second's last: the end of its val split, which the masker is tuned on, and its test split.
"""

import calendar
import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from spacy.lang.en.stop_words import STOP_WORDS

from common.base import cli
from common.base.errors import require
from common.text.names import MASK, mask_names
from common.text.splits import read_splits
from common.text.story import Story

_WORD = re.compile(rf"{MASK.pattern}|[^\W_]+")

# The corpus also masks "My", "So" and "Tuesday". Its slips on places and brands still count.
_SLIPS = (STOP_WORDS - {"will", "may"}) | {day.lower() for day in calendar.day_name}


def aligned_stories(cased: Path, masked: Path) -> dict[str, list[tuple[Story, Story]]]:
    ours, theirs = read_splits(cased, ["test", "val"]), read_splits(masked, ["val", "test"])
    originals, references = ours["test"] + ours["val"], theirs["val"] + theirs["test"]
    require(len(references) >= len(originals), f"{masked}: has fewer stories than {cased}")
    pairs, held_out = (
        list(zip(originals, references[-len(originals) :], strict=True)),
        theirs["test"],
    )
    return {"val": pairs[: -len(held_out)], "test": pairs[-len(held_out) :]}


def decisions(original: Story, reference: Story) -> Iterator[tuple[str, str | None, str | None]]:
    """Each word that either side masks, with our mask and theirs. A mask may line up with none."""
    words = _WORD.findall(" ".join(original.sentences))
    ours = _WORD.findall(" ".join(map(mask_names, original.sentences)))
    theirs = _WORD.findall(" ".join(reference.sentences))
    matcher = difflib.SequenceMatcher(None, [word.lower() for word in words], theirs, False)
    for _, start, end, their_start, their_end in matcher.get_opcodes():
        masks = list(filter(MASK.fullmatch, theirs[their_start:their_end]))
        places: Sequence[int] = range(start, end)
        facing: list[str | None] = list(theirs[their_start:their_end])
        if len(places) != len(facing):  # The two sides split a word differently.
            places, facing = sorted(places, key=lambda place: words[place].islower()), list(masks)
        for number, place in enumerate(places):
            own, other = ours[place], facing[number] if number < len(facing) else None
            pair = [x if x and MASK.fullmatch(x) else None for x in (own, other)]
            if any(pair):
                yield words[place], pair[0], pair[1]
        yield from (("", None, mask) for mask in masks[len(places) :])


def agreement(pairs: Sequence[tuple[Story, Story]]) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for word, ours, theirs in (decision for pair in pairs for decision in decisions(*pair)):
        counts.update(ours=bool(ours), theirs=bool(theirs), both=bool(ours and theirs))
        counts.update(same=ours == theirs, slips=not ours and word.lower() in _SLIPS)
    return {
        "stories": len(pairs),
        "their masks": counts["theirs"],
        "found by us": counts["both"] / counts["theirs"],
        "less stop words and weekdays": counts["theirs"] - counts["slips"],
        "of those, found by us": counts["both"] / (counts["theirs"] - counts["slips"]),
        "our masks": counts["ours"],
        "also theirs": counts["both"] / counts["ours"],
        "of the same kind": counts["same"] / counts["ours"],
    }


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    for side in ("cased", "masked"):
        parser.add_argument(f"--{side}", required=True, type=Path, metavar="FOLDER")
    args = parser.parse_args(argv)
    for split, pairs in aligned_stories(args.cased, args.masked).items():
        print(f"{split}:", ", ".join(f"{name} {x:.5g}" for name, x in agreement(pairs).items()))


if __name__ == "__main__":
    cli.run(main)
