"""Files that hold the parts of each story on the same line."""

import re
from itertools import pairwise
from pathlib import Path

from common.base.errors import require
from common.text.files import COMPRESSED, read_lines
from common.text.plans import parse_plan
from common.text.sentences import split_sentences
from common.text.table import Rows, most, report_skipped
from common.text.writing_prompts import split_post

SECONDS = {"post": "response", "source": "target", "src": "tgt", "wp_source": "wp_target"}
_ROLES = "|".join([*SECONDS, *SECONDS.values()])
# Such as test.source.txt, test_source.txt, and OpenNMT's src-test.txt.
_NAME = re.compile(
    rf"(?i)(.*\.|(?:.*[-_])?(?=src|tgt|source|target))({_ROLES})"
    r"((?:(?<=src|tgt)[-_]\w+)?(?:\.txt|\.tok)?)$"
)
_HINT_MARK = re.compile(r"<mask> ?<s>")


def role_of(path: Path) -> str | None:
    """Returns `source` for `test.source.txt`, and so on. The authors' event files are `events`."""
    name = _NAME.fullmatch(COMPRESSED.sub("", path.name))
    if not name:
        return None
    other = {"source": "target", "target": "source"}.get(name[2].lower())
    if other and not name[1].endswith(".") and not partner(path, other).exists():
        return None  # Alone, moving_target.txt is a title.
    return "events" if name[1].endswith("_event.") else name[2].lower()


def partner(path: Path, role: str) -> Path:
    """Returns the file of that role for the same stories, whether it exists or not."""
    start, _, end = _NAME.findall(COMPRESSED.sub("", path.name))[0]
    name = f"{start[:-1]}_event.source{end}" if role == "events" else start + role + end
    found = (x for x in path.parent.iterdir() if COMPRESSED.sub("", x.name.lower()) == name.lower())
    return min(found, default=path.with_name(name))


def read_pair(path: Path, role: str) -> Rows:
    """Returns the records of a file of beginnings, with the rest and the events if they exist."""
    first = "wp_source" if role == "wp_target" else role
    files = {x: partner(path, x) for x in (first, SECONDS[first], "events")} | {role: path}
    rows = _aligned({x: file for x, file in files.items() if file.exists() or x == "wp_target"})
    if first == "wp_source":  # As in the EtriCA paper, a story is read without its prompt.
        return [(at, {"text": split_post(x.pop("wp_target")), **x}) for at, x in rows]
    if most(_HINT_MARK.search(x.get("target", "")) for _, x in rows):
        copies = {at: x for (_, y), (at, x) in pairwise(rows) if x[first] == y[first]}
        report_skipped(list(copies), "HINT's altered copy of the story above")
        rows = [(at, x) for at, x in rows if at not in copies]
    # A source is one sentence, unless most are more and no events follow them.
    is_long = most("events" not in x and split_sentences(x[first])[1:] for _, x in rows[:100])
    for origin, fields in rows:
        for part, line in fields.items():
            cells = _HINT_MARK.sub("\t", line).strip().split("\t")
            if part == "events":
                fields[part] = parse_plan(line, origin.replace(str(path), str(files[part])))
            elif part == "response" or (part == "source" and not is_long):
                fields[part] = [line]
            else:
                fields[part] = cells if cells[1:] else split_sentences(cells[0])
    return rows


def _aligned(files: dict[str, Path]) -> Rows:
    lines = {part: read_lines(file) for part, file in files.items()}
    for own in lines.values():
        while own and not own[-1].strip():
            own.pop()
    first = "wp_target" if "wp_target" in files else next(iter(files))
    for part, own in lines.items():
        message = f"{files[first]} has {len(lines[first])} lines but {files[part]} has {len(own)}"
        require(len(own) == len(lines[first]), message)
    texts = enumerate(zip(*lines.values(), strict=True), 1)
    rows = [(f"{files[first]}:{number}", x) for number, x in texts]
    report_skipped([origin for origin, x in rows if not "".join(x).strip()], "an empty line")
    return [(origin, dict(zip(files, x, strict=True))) for origin, x in rows if "".join(x).strip()]
