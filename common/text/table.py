"""The records that every layout gives, and what the names and values of their fields suggest."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from common.base.errors import UserError, require
from common.text.reading import Reading
from common.text.sentences import ends_sentence

log = logging.getLogger("storygen")

Rows = list[tuple[str, dict[str, Any]]]  # Each record's origin, as `file:line`, and its fields.
Roles = dict[str, list[str]]  # The fields that play each role.

_USUAL = re.compile(
    r"""(?P<sentence>(input)?sent(ence)?\d{1,9}) | (?P<text>(input)?(sentences|story)|text)
    | (?P<context>(input|leading)?context|prompt|(source|input)(text)?|src|post)
    | (?P<continuation>continuation|targettext) | (?P<target>target|tgt) | (?P<events>event)
    | (?P<output>output(text)?|completion) | (?P<ending>ending|response)
    | (?P<choices>((randomfifth)?sentencequiz|ending)[12]) | (?P<answer>answerrightending)
    | (?P<prediction>(generat|predict)(ed|ion)(?!(at|by|on)$)\w*|pred(ict)?|hyp(othes[ie]s)?)
    | (?P<reference>(reference|gold|groundtruth)\w*|ref)""",
    re.VERBOSE,
)
_TITLE_CASE = re.compile(
    r"[#* ]*[A-Z]\S*( ([A-Z\d]\S*|an?|the|of|and|or|[io]n|at|to|for|from|with|by)){0,11}(?<![,;:])"
)
_LIST_MARK_OR_QUOTE = re.compile(r'[-*•](?= )|\d+[.)](?= )|"(?=[^"]*"$)')


class Table:
    """A file's records, with a sample of each field's values to judge it by."""

    def __init__(self, name: str, layout: str, rows: Rows, reading: Reading) -> None:
        self.name, self.layout, self.rows, self.reading = name, layout, rows, reading
        self.samples: dict[str, list[Any]] = defaultdict(list)
        for field, value in (pair for _, fields in rows for pair in fields.items()):
            if len(self.samples[field]) < 100 and value not in (None, ""):
                self.samples[field].append(value)
        self.names = list(self.samples)
        self.running = [x for x in self.names if most(map(is_running, self.samples[x]))]

    def find(self, given: str) -> list[str]:
        """Returns the fields that a user means by names, positions and ranges, joined by `+`."""
        found = []
        for part in filter(None, given.split("+")):
            same = [x for x in self.names if x.strip().lower() == part.lower()]
            if not same and (span := re.fullmatch(r"([1-9]\d{0,8})(?:-(\d{1,9}))?", part)):
                same = self.names[int(span[1]) - 1 : int(span[2] or span[1])]
            require(same, f"{self.name}: has no field {part!r}; it has {listed(self.names)}")
            found += [part] if part in same else same
        return found

    def ask(self, doubt: str, *choices: Roles) -> UserError:
        """Returns the error that shows how to choose each of these roles."""
        spelled = {x: str(n) if re.search("[,+#]", x) else x for n, x in enumerate(self.names, 1)}
        flags = [[f"{r}={'+'.join(spelled[x] for x in own[r])}" for r in own] for own in choices]
        return self.reading.ask(f"{self.name}: {doubt}", "fields", *map(",".join, flags))

    def say(self, what: str, used: Roles, first: str, expected: Collection[str] = ()) -> None:
        """Logs what was read, and warns of running text that was not, unless that is `expected`."""
        left = [x for x in self.names if not any(x in fields for fields in used.values())]
        roles = ", ".join(f"{role}={listed(fields, '+')}" for role, fields in used.items())
        facts = self.layout, what, len(self.rows), roles, listed(left) or "nothing", first
        log.info("%s: %s; %s: %d; used %s; left %s; %s", self.name, *facts)
        if unread := [x for x in left if x in self.running and x not in expected]:
            message = "warning: %s: the running text in %s is not read; %sfields chooses what is"
            log.warning(message, self.name, listed(unread), self.reading.prefix)
        for field in (own[0] for own in used.values()):
            marks = [_LIST_MARK_OR_QUOTE.match(str(x)) for x in self.samples[field]]
            if most(marks):
                message = "warning: %s: most texts start with a mark such as %s, which is kept"
                log.warning(message, self.name, next(filter(None, marks))[0])


def kind_of(name: str) -> str:
    """Returns what a field of this name usually holds, in any case, and in the plural too."""
    name = re.sub(r"[\s_-]|#\d+$", "", name).lower()
    match = _USUAL.fullmatch(name) or _USUAL.fullmatch(name.removesuffix("s"))
    return str(match.lastgroup) if match else ""


def is_running(value: Any, words: int = 6) -> bool:
    """Returns whether a value is running text, and not an id, a title or a label."""
    value = value[0] if isinstance(value, list) and value else value
    return isinstance(value, str) and (ends_sentence(value) or value.count(" ") + 1 >= words)


def is_title(line: str) -> bool:
    """Returns whether a line has the capitals of a title, and no stop."""
    return bool(_TITLE_CASE.fullmatch(line.strip())) and not ends_sentence(line)


def distinct(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the fields, with its position added to a name that is empty or repeated."""
    fields: dict[str, Any] = {}
    for place, (name, value) in enumerate(pairs, 1):
        fields[f"{name}#{place}" if name in fields or not name else name] = value
    return fields


def most(truths: Iterable[object]) -> bool:
    return sum(1 if truth else -1 for truth in truths) > 0


def listed(names: Sequence[str], between: str = ", ") -> str:
    return between.join([*names[:10], "...", names[-1]] if names[12:] else names)


def report_skipped(origins: Sequence[str], what: str) -> None:
    if origins:
        log.warning("%s: skipped %s (%d in all)", origins[0], what, len(origins))
