"""Decides which fields of a table play which role: as named, as usual, or by asking."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from common.base.errors import require
from common.text.sentences import split_sentences
from common.text.table import Roles, Table, is_running, kind_of, listed, most


def story_roles(table: Table, names: Sequence[str], origin: str) -> Roles:
    """Returns the roles in a record that has these fields. A named role replaces the usual one."""
    named = {role: table.find(given) for role, given in table.reading.named.items()}
    kinds = by_kind([x for x in names if not any(x in own for own in named.values())], table)
    roles = {x: named[x] for x in ("context", "text") if named.get(x)} or _opening(table, kinds)
    if not roles:
        is_new = names and not any(kind_of(x) in ("text", "context") for x in table.names)
        require(is_new, f"{origin}: the record holds no story")
        texts = table.running or table.names
        whole = {"text": texts} if texts[2:] else {"context": texts[:1], "continuation": texts[1:]}
        choices = [{"text": [field]} for field in texts]
        doubt = f"none of {listed(names)} is a usual name for a story"
        raise table.ask(doubt, *([whole, *choices] if texts[1:] else choices))
    if not (named.get("text") or named.keys() & {"continuation", "ending"}):
        roles |= _rest(table, kinds, roles)
    roles = {role: x for role, x in (roles | {"events": kinds["events"]} | named).items() if x}
    for role, fields in roles.items():
        if fields[1:] and role not in named and kind_of(fields[0]) not in ("sentence", "choices"):
            doubt = f"several fields could be the {role}"
            raise table.ask(doubt, *(roles | {role: [x]} for x in fields))
    if "choices" in roles and not (len(roles["choices"]) == 2 and "answer" in roles):
        doubt = "has endings to choose from, but no column of answers (AnswerRightEnding)"
        labels = [x for x in names if all(v in ("1", "2", 1, 2) for v in table.samples[x])]
        raise table.ask(doubt, *({"answer": [x]} for x in labels), {"choices": []})
    return roles


def bare(text: Any) -> str:
    """Returns a text without the case, spaces and quotes that two copies of it may differ in."""
    return re.sub(r"[^\w.!?]", "", str(text)).lower()


def by_kind(names: Sequence[str], table: Table) -> Roles:
    """Returns the fields of each kind, numbered ones in order."""
    kinds: Roles = defaultdict(list)
    for name in sorted(names, key=lambda x: [int(n) for n in re.findall(r"\d{1,9}", x)]):
        kinds[kind_of(name)].append(name)
    numbers = [int(re.findall(r"\d+", name)[0]) for name in kinds["sentence"]]
    is_whole = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    require(is_whole, f"{table.name}: expected sentence1, sentence2, ..., each once")
    return kinds


def _opening(table: Table, kinds: Roles) -> Roles:
    contexts = [x for x in kinds["context"] if x.lower() == "context"]
    texts = [x for x in kinds["text"] if "sentences" in x.lower()] or kinds["text"]
    if texts and contexts and not kinds["sentence"]:
        pairs = zip(table.samples[texts[0]], table.samples[contexts[0]], strict=False)
        if most(not bare(text).startswith(bare(context)) for text, context in pairs):
            parts = {"context": contexts, "continuation": texts}
            raise table.ask(f'"{texts[0]}" does not start with "context"', parts, {"text": texts})
    if kinds["sentence"] or texts:
        return {"text": kinds["sentence"] or texts}
    fields = contexts or kinds["context"] or kinds["prediction"] + kinds["output"]
    role = "context" if kinds["context"] else "text"
    return {role: [x for x in fields if x in table.running] or fields} if fields else {}


def _rest(table: Table, kinds: Roles, opening: Roles) -> Roles:
    rest = {role: kinds[role] for role in ("continuation", "ending")}
    if "context" in opening and not kinds["continuation"]:  # Beside a whole story, it is a label.
        rest["continuation"] = kinds["target"]
        if not (kinds["target"] or kinds["ending"]):
            others = kinds["prediction"] + kinds["reference"]
            rest["ending"] = kinds["output"] + [x for x in others if x in table.running]
    is_prose = most(is_running(x, 4) for own in opening.values() for x in table.samples[own[0]])
    for role, field in [(role, own[0]) for role, own in rest.items() if own]:
        values = [x for x in table.samples[field] if not isinstance(x, list)]
        are_several = any(isinstance(x, list) and x[1:] for x in table.samples[field])
        if are_several and field.lower().endswith("s"):
            doubt = f'"{field}" may hold alternatives, or sentences that follow each other'
            raise table.ask(doubt, opening | {role: []}, opening | {role: [field]})
        if is_prose and most(not is_running(x, 4) for x in values):
            doubt = f'"{field}" may be a label, such as {values[0]!r}, or part of the story'
            raise table.ask(doubt, opening | {role: []}, opening | {role: [field]})
        is_long = most(split_sentences(str(x)[:999])[1:] for x in values)
        if is_long and field.lower() != "ending" and not rest["continuation"]:
            rest = {"continuation": rest["ending"]}
    return rest | {role: kinds[role] for role in ("choices", "answer") if kinds["choices"]}
