"""A plan of events as one line of text."""

import re

from common.errors import require

PLAN_MARKS = PLAN_START, PLAN_NEXT, PLAN_END = "[EVENT_s]", "[EVENT_sep]", "[EVENT_e]"


def parse_plan(line: str, origin: str) -> tuple[str, ...]:
    """From `a | b`, or from the EtriCA authors' `[EVENT_s] a [EVENT_sep] b [EVENT_e]`."""
    line = line.strip()
    if any(mark in line for mark in PLAN_MARKS):
        inside = line.removeprefix(PLAN_START).removesuffix(PLAN_END)
        require(
            line == PLAN_START + inside + PLAN_END and not re.search(r"\[EVENT_[se]\]", inside),
            f"{origin}: expected the events between one {PLAN_START} and one {PLAN_END}",
        )
        events = inside.split(PLAN_NEXT)
    else:
        events = line.split("|")
    plan = tuple(" ".join(event.split()) for event in events)
    require(all(plan), f"{origin}: one of the events is empty")
    return plan
