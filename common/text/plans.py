"""A plan of events as one line of text."""

import ast
import contextlib
import re
from collections.abc import Sequence

from common.base.errors import require

PLAN_MARKS = PLAN_START, PLAN_NEXT, PLAN_END = "[EVENT_s]", "[EVENT_sep]", "[EVENT_e]"
# The authors' extractor takes the brackets off.
_BARE_MASK = re.compile(r"(?<!\S)(?:MALE|FEMALE|NEUTRAL)(?!\S)")
_MASK_TO_BARE = re.compile(r"(?<!\S)\[(MALE|FEMALE|NEUTRAL)\](?!\S)")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_LIST = re.compile(rf"\s*\[\s*(?:{_QUOTED}[\s,]*+)++\]\s*")


def printed_list(text: str) -> list[str] | None:
    """Returns the strings of a list as Python, NumPy or JSON prints it, if `text` is one."""
    if _LIST.fullmatch(text):
        with contextlib.suppress(SyntaxError, ValueError):
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, text)]
    return None


def format_plan(plan: Sequence[str]) -> str:
    """Returns a line that `parse_plan` reads: `a | b`, unless an event holds a bar itself."""
    if any("|" in event for event in plan):
        return f"{PLAN_START} {f' {PLAN_NEXT} '.join(plan)} {PLAN_END}"
    return " | ".join(plan)


def authors_plan(plan: Sequence[str]) -> str:
    """Returns the line as the EtriCA authors' extractor writes it, which `parse_plan` reads."""
    events = _MASK_TO_BARE.sub(r"\1", f" {PLAN_NEXT} ".join(plan))
    return f"{PLAN_START} {events} {PLAN_END}"


def parse_plan(line: str, origin: str) -> tuple[str, ...]:
    """Reads `a | b`, `['a', 'b']`, or the EtriCA authors' `[EVENT_s] a [EVENT_sep] b [EVENT_e]`."""
    line = line.strip()
    if any(mark in line for mark in PLAN_MARKS):
        inside = line.removeprefix(PLAN_START).removesuffix(PLAN_END)
        require(
            line == PLAN_START + inside + PLAN_END and not re.search(r"\[EVENT_[se]\]", inside),
            f"{origin}: expected the events between one {PLAN_START} and one {PLAN_END}",
        )
        events = _BARE_MASK.sub(r"[\g<0>]", inside).split(PLAN_NEXT)
    else:
        events = printed_list(re.sub(r"^\((.*)\)$", r"[\1]", line)) or line.split(
            "|" if "|" in line else "\t"
        )
    plan = tuple(" ".join(event.split()) for event in events)
    require(all(plan), f"{origin}: one of the events is empty")
    return plan
