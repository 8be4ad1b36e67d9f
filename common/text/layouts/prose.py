"""Plain text, in which a story is a line, a paragraph, a section or the whole file."""

import logging
import re
from collections.abc import Sequence
from itertools import islice, pairwise

from common.text.reading import Reading
from common.text.sentences import ends_sentence, split_sentences
from common.text.table import Rows, is_title, most, report_skipped

log = logging.getLogger("storygen")

Block = list[tuple[int, str]]  # The number and text of each line.

_RULE = re.compile(r"(?:[-=*_#~—] ?){3,}+|<\|endoftext\|>")
_NUMBER = re.compile(r"(?:Story )?(\d{1,9})[.):]\s+")
_BULLET = re.compile(r"[-*+•]\s+")
_MOST_PARAGRAPHS = 30  # More than these between two gaps are a list of stories.


def read_prose(name: str, lines: Sequence[str], reading: Reading) -> tuple[str, Rows]:
    """Returns what makes a story, and the stories."""
    texts = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    rules = {number for number, line in texts if _RULE.fullmatch(line)}
    texts = [pair for pair in texts if pair[0] not in rules]
    items = _list_items(name, texts)
    texts = [(number, items.get(number, line)) for number, line in texts]
    titles = _titles(name, texts, reading.unit == "file")
    report_skipped([f"{name}:{number}" for number in titles], "a title or heading")
    marks = rules.union(titles)
    texts = [pair for pair in texts if pair[0] not in marks]
    gaps = [range(a + 1, b) for (a, _), (b, _) in pairwise(texts)]
    marked, usual = [not marks.isdisjoint(x) for x in gaps], min(map(len, gaps), default=0)
    are_wrapped_items = not any(gaps) and len(items) < len(texts)
    units = {
        "line": [[pair] for pair in texts],
        "paragraph": _cut(texts, [x.stop in items for x in gaps] if are_wrapped_items else gaps),
        "section": _cut(texts, marked if any(marked) else [len(x) > usual for x in gaps]),
        "file": _cut(texts, []),
    }
    fitting = [reading.unit] if reading.unit else _plausible(units, any(marked), rules, titles)
    unit, *others = fitting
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
    is_titled = titles[1:] or (titles and not rules)  # Then some stories may lack a title.
    if is_marked and not is_titled and (sum(size > 1 for size in sizes) != 1 or unit != "line"):
        return ["section"]  # But one run of stories beside a rule may be a list that it closes.
    is_grouped = sizes[1:] and most(1 < size <= _MOST_PARAGRAPHS for size in sizes)
    if is_grouped or (is_marked and max(sizes) > 1):
        return ["paragraph" if sections == units["paragraph"] else "section", unit]
    return [unit]


def _are_sentences(blocks: Sequence[Block]) -> bool:
    """Returns whether two in three of the lines that others follow are one sentence each."""
    lines = list(islice((line for block in blocks for _, line in block[:-1]), 1000))
    count = sum(ends_sentence(line) and not split_sentences(line)[1:] for line in lines)
    return 3 * count >= 2 * len(lines) > 0


def _list_items(name: str, texts: Block) -> dict[int, str]:
    """Returns the lines that start a list's items, without the number or bullet."""
    found = {number: x for number, line in texts if (x := _NUMBER.match(line))}
    values = [int(x[1]) for x in found.values()]
    is_counted = len(set(values)) > 1 and all(b in (a + 1, 1) for a, b in pairwise(values))
    if not (is_counted or (2 * len(found) > len(texts) and values == sorted(set(values)))):
        found = {}
    report_skipped([f"{name}:{number}" for number in found], "a story's number")
    bullets = {number: x for number, line in texts if (x := _BULLET.match(line))}
    if 2 * len(bullets) > sum(ends_sentence(line) for _, line in texts):  # A few open dialogue.
        report_skipped([f"{name}:{number}" for number in bullets], "a list's bullet")
        found |= bullets
    return {number: x.string[x.end() :] for number, x in found.items()}


def _titles(name: str, texts: Block, is_one_story: bool) -> list[int]:
    """Returns the numbers of the lines that are fragments above punctuated text."""
    width, found, is_start = max((len(line) for _, line in texts), default=0), [], True
    for place, ((number, line), (below, following)) in enumerate(pairwise(texts)):
        # A wrapped line is too full for the next word, or is followed by lower case.
        is_full = len(line) + len(following.split()[0]) >= 0.8 * width and line.count(" ") > 3
        goes_on = below == number + 1 and (is_full or following[0].islower() > line.islower())
        is_fragment = not ends_sentence(line) or (line.istitle() and re.search(r" .*[?!]$", line))
        is_short_fragment = is_fragment and line.count(" ") < 15 and not split_sentences(line)[1:]
        if is_start and is_short_fragment and not goes_on:
            found.append(number)
        elif place == len(found) and is_one_story:
            break
        is_start = found[-1:] == [number] or below > number + 1 or ends_sentence(line)
    if found and found[0] != texts[0][0]:  # With none at the top, a title must look like one.
        lines = dict(texts)
        doubtful = [x for x in found if x - 1 not in lines and not is_title(lines[x])]
        found = [x for x in found if is_title(lines[x])]
        if doubtful and most(map(ends_sentence, lines.values())):
            log.warning("%s:%d: what may be a title is read as text", name, doubtful[0])
    titles = set(found)
    rest = [pair for pair in texts if pair[0] not in titles]
    if not found or 3 * sum(ends_sentence(line) for _, line in rest) < len(found):
        return []
    # Among first sentences, a line each, some may only lack a full stop.
    are_openings = texts[-1][0] - texts[0][0] < len(texts) and _are_sentences([[*rest, rest[0]]])
    are_sure = is_one_story or (found[1:] and texts[0][1].istitle())
    return found if are_sure or not are_openings else []
