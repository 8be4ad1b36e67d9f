"""Makes a story of each record, from the fields that play its roles."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from common.base.errors import UserError, require
from common.text.files import MAX_CHARACTERS
from common.text.forms import STRAIGHT_QUOTES
from common.text.plans import parse_plan, printed_list
from common.text.roles import bare, story_roles
from common.text.sentences import ends_sentence, split_sentences
from common.text.story import CONTROL, Story
from common.text.table import Roles, Table, is_title, kind_of, most, report_skipped

log = logging.getLogger("storygen")

_MAX_SENTENCES = 10_000
_MARK = re.compile(r"<[/|]?[a-zA-Z]\w*[ /|]*>|\[SEP\]|__[a-z]+__|\\n|\|\|+|(?<= )[#@;/]{2,3}\B")


def stories_of(table: Table) -> tuple[list[Story], Roles]:
    """Returns the table's stories, and the fields that they were made from."""
    chosen: dict[tuple[str, ...], Roles] = {}
    stories, used, titled = [], Roles(), []
    for origin, fields in table.rows:
        if "instruction" in fields and fields.get("input") == "":  # Alpaca's way to give none.
            fields = fields | {"input": None}
        if (names := tuple(x for x in fields if fields[x] is not None)) not in chosen:
            chosen[names] = story_roles(table, names, origin)
            used |= {r: [*dict.fromkeys(used.get(r, []) + x)] for r, x in chosen[names].items()}
        start = (chosen[names].get("context") or chosen[names]["text"])[0]
        if rest := _under_title(fields.get(start)):
            fields = fields | {start: rest}
            titled.append(origin)
        stories.append(_story(origin, fields, chosen[names], table.reading.separator))
    report_skipped(titled, "a title or heading")
    given = table.samples.get(used.get("events", [""])[0], ())
    is_marked = most(re.match(r"\(|\[EVENT", str(x)) for x in given)
    is_plan = is_marked or "events" in table.reading.named
    plans = [(x.plan, x.sentences) for x in stories if x.plan and not is_plan]
    if most(len(plan) == 1 and (x[2:] or re.search("[,;]", plan[0])) for plan, x in plans):
        doubt = f"{plans[0][0][0]!r} may be keywords, and not an event for each sentence"
        raise table.ask(doubt, {"events": []}, {"events": used["events"]})
    return stories, used


def texts_in(fields: dict[str, Any], names: Sequence[str], origin: str) -> str | list[str]:
    """Returns running text, or else the items of a list or of several fields, in one spelling."""
    value: Any = ["" if fields.get(name) is None else fields[name] for name in names]
    if len(names) == 1 and kind_of(names[0]) != "sentence":
        value = (isinstance(value[0], str) and printed_list(value[0])) or value[0]
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UserError(f'{origin}: "{"+".join(names)}" must be a string or a list of strings')
    return [_tidy(item, origin) for item in items] if items is value else _tidy(value, origin)


def warn_of_surprises(stories: Sequence[Story], table: Table) -> None:
    """Warns of what a layout allows, but that more often means that it was mistaken."""
    first, origin = [story.sentences for story in stories[:100]], stories[0].origin
    if most(any(split_sentences(sentence)[1:] for sentence in x) for x in first):
        log.warning("%s: here and in most stories, several sentences are read as one", origin)
    titled = next((x.origin for x in stories if is_title(x.sentences[0])), None)
    if titled or most(ends_sentence(x[-1]) and not ends_sentence(x[0]) for x in first):
        log.warning("%s: what may be a title is read as the first sentence", titled or origin)
    ids = [x for name, x in table.samples.items() if re.fullmatch(r"(?i)(story|doc)\w*id", name)]
    if most(not x[1:] for x in first) and ids and most(a == b for a, b in pairwise(ids[0])):
        log.warning("%s: each row is read as a story, though rows share a story's id", origin)
    if marks := [(x.origin, y[0]) for x in stories if (y := _MARK.search(" ".join(x.sentences)))]:
        message = "warning: %s: %s is read as text (%d stories); %slayout ':%s' takes it out"
        log.warning(message, *marks[0], len(marks), table.reading.prefix, marks[0][1])
    if uneven := [x for x in stories if x.plan and len(x.sentences) - 1 not in (0, len(x.plan))]:
        message = "%s: the events are not one for each later sentence (%d such stories)"
        log.warning(message, uneven[0].origin, len(uneven))


def _under_title(value: Any) -> str:
    """Returns what follows the first line of a text, if that line is a title."""
    title, _, rest = value.strip().partition("\n") if isinstance(value, str) else ("", "", "")
    is_apart = rest.startswith("\n") and title[-1].isalnum() and title.count(" ") < 8
    return rest if rest and (is_apart or is_title(title)) and not rest.lstrip()[0].islower() else ""


def _story(origin: str, fields: dict[str, Any], roles: Roles, separator: str) -> Story:
    def sentences_in(names: list[str], is_one: bool) -> list[str]:
        found = texts_in(fields, names, origin)
        if isinstance(found, str):
            pieces = found.split(separator) if separator else [found]
            found = [found] if is_one else [x for own in pieces for x in split_sentences(own)]
        while found and not found[-1]:  # Empty cells at the end only make a story shorter.
            found.pop()
        require(found, f'{origin}: "{names[0]}" is empty')
        if "" in found:
            raise UserError(f"{origin}: sentence {found.index('') + 1} is empty")
        return found

    events = texts_in(fields, roles.get("events", []), origin)
    plan = parse_plan(events, origin) if events and isinstance(events, str) else tuple(events)
    sentences, wrong = list[str](), None
    for role in (x for x in ("context", "text", "continuation", "ending") if x in roles):
        # Given events describe what follows a context, however long that is.
        is_opening = bool(plan) and roles[role] == ["context"] and "ending" not in roles
        more = sentences_in(roles[role], role == "ending" or is_opening)
        if sentences and isinstance(fields.get(roles[role][0]), str):  # Fields may overlap.
            if bare(sentences).endswith(bare(more)) and ("text" in roles or role == "ending"):
                more = []
            elif more[len(sentences) :] and bare(more).startswith(bare(sentences)):
                sentences = []
        sentences += more
    if "choices" in roles:
        answer = str(fields.get(roles["answer"][0])).strip().removesuffix(".0")
        require(answer in ("1", "2"), f"{origin}: {roles['answer'][0]} is {answer!r}, not 1 or 2")
        endings = [sentences_in([name], True)[0] for name in roles["choices"]]
        sentences, wrong = [*sentences, endings[answer == "2"]], endings[answer == "1"]
    if len(sentences) > _MAX_SENTENCES:
        raise UserError(f"{origin}: the story has over {_MAX_SENTENCES:,} sentences")
    if len(plan) == len(sentences) > 1 and not isinstance(fields[roles["events"][0]], tuple):
        plan = plan[1:]  # The first is the context's, unless the layout gave the plan itself.
    return Story(tuple(sentences), origin, plan or None, "ending" in roles or bool(wrong), wrong)


def _tidy(text: str, origin: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{origin}: the story is over {MAX_CHARACTERS:,} characters")
    if stray := CONTROL.search(text):
        raise UserError(f"{origin}: holds {stray[0]!r}, which is not text")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(STRAIGHT_QUOTES).replace("…", "...")
    return " ".join(text.split())
