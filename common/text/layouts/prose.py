"""Plain text, in which a story is a line, a paragraph, a section or the whole file."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from common.text.reading import Reading
from common.text.sentences import ends_sentence, split_sentences
from common.text.table import Rows, most, report_skipped

Block = list[tuple[int, str]]  # The number and text of each line.

_RULE = re.compile(r"(?:[-=*_#~—] ?){3,}+|<\|endoftext\|>")
_NUMBER = re.compile(r"^(\d{1,9})[.):]\s+")
_MOST_PARAGRAPHS = 30  # More than these between two gaps are a list of stories.


def read_prose(name: str, lines: Sequence[str], reading: Reading) -> tuple[str, Rows]:
    """Returns what makes a story, and the stories."""
    texts = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    rules = {number for number, line in texts if _RULE.fullmatch(line)}
    texts = _without_numbers(name, [pair for pair in texts if pair[0] not in rules])
    titles = _titles(texts, reading.unit == "file")
    report_skipped([f"{name}:{number}" for number in titles], "a title or heading")
    marks = rules.union(titles)
    texts = [pair for pair in texts if pair[0] not in marks]
    gaps = [range(a + 1, b) for (a, _), (b, _) in pairwise(texts)]
    marked, usual = [not marks.isdisjoint(x) for x in gaps], min(map(len, gaps), default=0)
    units = {
        "line": [[pair] for pair in texts],
        "paragraph": _cut(texts, gaps),
        "section": _cut(texts, marked if any(marked) else [len(x) > usual for x in gaps]),
        "file": _cut(texts, []),
    }
    unit, *others = (
        [reading.unit] if reading.unit else _plausible(units, any(marked), rules, titles)
    )
    if others:
        doubt = f"{name}: cannot tell whether a story is a {unit} or a {others[0]}"
        raise reading.ask(doubt, "layout", unit, *others)
    is_listed = not reading.layout and _are_sentences(units[unit])
    stories = [(f"{name}:{block[0][0]}", [line for _, line in block]) for block in units[unit]]
    rows = [(at, {"text": x if is_listed and x[1:] else " ".join(x)}) for at, x in stories]
    return f"a story a {unit}", rows


def _cut(texts: Block, is_gap: Sequence[object]) -> list[Block]:
    starts = [0, *(place for place, gap in enumerate(is_gap, 1) if gap), len(texts)]
    return [texts[start:end] for start, end in pairwise(starts) if end]


def _plausible(
    units: dict[str, list[Block]], is_marked: bool, rules: set[int], titles: list[int]
) -> list[str]:
    sections, runs = units["section"], [x for x in units["paragraph"] if x[1:]]
    # A wrapped line stops in mid-sentence, and the next goes on in lower case.
    wraps = [
        not ends_sentence(a) and b[0].islower() for x in runs for (_, a), (_, b) in pairwise(x)
    ]
    is_wrapped = 3 * sum(wraps) > len(wraps) and any(ends_sentence(run[-1][1]) for run in runs)
    is_listed = _are_sentences(runs) and (runs[1:] or is_marked or rules)
    unit = "paragraph" if is_wrapped or is_listed else "line"
    starts = {block[0][0] for block in units[unit]}
    sizes = [sum(number in starts for number, _ in section) for section in sections]
    if is_marked and not titles[1:] and (sum(size > 1 for size in sizes) != 1 or unit != "line"):
        return ["section"]  # But one run of stories beside a rule may be a list that it closes.
    is_grouped = sizes[1:] and most(1 < size <= _MOST_PARAGRAPHS for size in sizes)
    if is_grouped or (is_marked and max(sizes) > 1):
        return ["paragraph" if sections == units["paragraph"] else "section", unit]
    return [unit]


def _are_sentences(blocks: Sequence[Block]) -> bool:
    """Whether two in three of the lines that others follow are one sentence each."""
    lines = list(islice((line for block in blocks for _, line in block[:-1]), 1000))
    count = sum(ends_sentence(line) and not split_sentences(line)[1:] for line in lines)
    return 3 * count >= 2 * len(lines) > 0


def _without_numbers(name: str, texts: Block) -> Block:
    """Of a numbered list, in which "1." would be the first sentence."""
    found = {number: int(x[1]) for number, line in texts if (x := _NUMBER.match(line))}
    values = list(found.values())
    is_counted = values[1:] and all(b == a + 1 for a, b in pairwise(values))
    if not (is_counted or (2 * len(found) > len(texts) and values == sorted(set(values)))):
        return texts
    report_skipped([f"{name}:{number}" for number in found], "a story's number")
    return [(number, _NUMBER.sub("", line)) for number, line in texts]


def _titles(texts: Block, is_one_story: bool) -> list[int]:
    """Fragments above punctuated text. Those further down count only if one is at the top."""
    width, found, is_start = max((len(line) for _, line in texts), default=0), [], True
    for place, ((number, line), (below, following)) in enumerate(pairwise(texts)):
        # A wrapped line is too full for the next word, or is followed by lower case.
        is_full = len(line) + len(following.split()[0]) >= 0.8 * width and line.count(" ") > 3
        goes_on = below == number + 1 and (is_full or following[0].islower() > line.islower())
        is_fragment = not ends_sentence(line) or (line.istitle() and re.search(r" .*[?!]$", line))
        is_short = line.count(" ") < 15 and not split_sentences(line)[1:]
        if is_start and is_fragment and is_short and not goes_on:
            found.append(number)
        elif place == len(found) and (is_one_story or not found):
            break
        is_start = found[-1:] == [number] or below > number + 1 or ends_sentence(line)
    titles = set(found)
    rest = [pair for pair in texts if pair[0] not in titles]
    if not found or 3 * sum(ends_sentence(line) for _, line in rest) < len(found):
        return []
    # Among first sentences, a line each, some may only lack a full stop.
    are_openings = texts[-1][0] - texts[0][0] < len(texts) and _are_sentences([[*rest, rest[0]]])
    return (
        []
        if are_openings and not (is_one_story or (found[1:] and texts[0][1].istitle()))
        else found
    )
