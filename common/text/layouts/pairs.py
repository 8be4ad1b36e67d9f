"""Files that hold the parts of each story on the same line."""

import logging
import re
from pathlib import Path

from common.base.errors import require
from common.text.files import read_lines
from common.text.layouts.cells import as_sentences, report_skipped, sentences_of_line, tidy
from common.text.plans import parse_plan
from common.text.story import Story
from common.text.writing_prompts import split_post

log = logging.getLogger("storygen")

_SECONDS = {"post": "response", "source": "target", "wp_source": "wp_target"}
_NAME = re.compile(
    rf"(.*)\.({'|'.join([*_SECONDS, *_SECONDS.values()])})((?:\.txt)?)(?:\.gz)?", re.IGNORECASE
)


def role_of(path: Path) -> str | None:
    """Such as `source`, for `test.source.txt`. The EtriCA authors' event files are `events`."""
    if not (name := _NAME.fullmatch(path.name)):
        return None
    return "events" if name[1].endswith("_event") else name[2].lower()


def partner(path: Path, role: str, infix: str = "") -> Path:
    """The file of that role for the same stories, whether it exists or not."""
    stem, _, text = re.findall(_NAME, path.name)[0]
    wanted = f"{stem}{infix}.{role}{text}"
    names = wanted.lower(), f"{wanted}.gz".lower()
    found = (file for file in sorted(path.parent.iterdir()) if file.name.lower() in names)
    return next(found, path.with_name(wanted))


def second_file(path: Path) -> Path | None:
    """Of a file of beginnings."""
    role = role_of(path)
    return partner(path, _SECONDS[role]) if role in _SECONDS else None


def read_pair(path: Path) -> list[Story]:
    """`.post` or `.source`, with the rest of each story and its events where those exist."""
    is_post, stories = role_of(path) == "post", []
    others = {"rest": second_file(path), "events": partner(path, "source", "_event")}
    files = {"first": path, **{part: x for part, x in others.items() if x and x.exists()}}
    for row in _rows(files):
        origin, first = row["first"]
        sentences = sentences_of_line(first, origin) if is_post else as_sentences([first], origin)
        if "rest" in row:
            where, rest = row["rest"]
            sentences += as_sentences([rest], where) if is_post else sentences_of_line(rest, where)
        events = None
        if "events" in row:
            where, line = row["events"]
            events = parse_plan(tidy(line, where), where)
        stories.append(Story(sentences, origin, events, is_post and "rest" in row))
    return stories


def read_writing_prompts(path: Path) -> list[Story]:
    """In fairseq's layout. As in the EtriCA paper, a story is read without its prompt."""
    files, prompts = {"story": partner(path, "wp_target")}, partner(path, "wp_source")
    if prompts.exists():
        log.info("%s: the prompts are left out; a story starts at its own first sentence", prompts)
        files["prompt"] = prompts
    posts = (row["story"] for row in _rows(files))
    return [Story(as_sentences(split_post(line), origin), origin) for origin, line in posts]


def _rows(files: dict[str, Path]) -> list[dict[str, tuple[str, str]]]:
    """For each story, each part's origin and line."""
    lines = {part: read_lines(file) for part, file in files.items()}
    for own in lines.values():
        while own and not own[-1].strip():
            own.pop()
    first, *others = files
    for part in others:
        counts = len(lines[first]), len(lines[part])
        require(
            counts[0] == counts[1],
            f"{files[first]} has {counts[0]} lines but {files[part]} has {counts[1]}, "
            f"so line {min(counts) + 1} has no partner",
        )
    rows, empty = [], []
    for number, texts in enumerate(zip(*lines.values(), strict=True), 1):
        if "".join(texts).strip():
            rows.append({p: (f"{files[p]}:{number}", x) for p, x in zip(files, texts, strict=True)})
        else:
            empty.append(f"{files[first]}:{number}")
    report_skipped(empty, "an empty line")
    return rows
