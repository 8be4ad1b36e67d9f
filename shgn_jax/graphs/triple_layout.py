"""Finds how a file of triples separates its cells, and which of them are concepts."""

import csv
import functools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from common.base.errors import UserError, require

log = logging.getLogger("storygen")

Line = tuple[int, str]

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
_RELATIONS = frozenset(
    """RelatedTo FormOf IsA PartOf HasA UsedFor CapableOf AtLocation Causes HasSubevent
    HasFirstSubevent HasLastSubevent HasPrerequisite HasProperty MotivatedByGoal ObstructedBy
    Desires CreatedBy Synonym Antonym DistinctFrom DerivedFrom SymbolOf DefinedAs MannerOf
    LocatedNear HasContext SimilarTo EtymologicallyRelatedTo EtymologicallyDerivedFrom
    CausesDesire MadeOf ReceivesAction ExternalURL InstanceOf Entails InheritsFrom DesireOf
    LocationOfAction HasPainCharacter HasPainIntensity""".split()
)
_FOLDED = {name.lower(): name for name in _RELATIONS}
_RELATION_HEADING = re.compile(r"r|rel|relations?|relation(ship|type|name)|predicate|edge(type)?")
_NUMBERED = "(arg|node|concept|entity|term|word|e)"
_HEAD_HEADING = re.compile(f"h|head|start|subj(ect)?|source|from|{_NUMBERED}1")
_TAIL_HEADING = re.compile(f"t|tail|end|obj(ect)?|target|to|{_NUMBERED}2")
_CONCEPT_HEADING = re.compile(f"{_HEAD_HEADING.pattern}|{_TAIL_HEADING.pattern}")
_WEIGHT_HEADING = re.compile("weight|score|confidence|label")
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_EXPECTED = "expected a relation and two concepts, and perhaps a weight"


@dataclass(frozen=True)
class TripleLayout:
    separator: str
    is_quoted: bool
    columns: tuple[int, ...]
    """Those of the triple. The others must be numbers, unless a header names them."""
    relation: int
    """Its place in the triple. Of the other two, the head is the first."""
    weight: int | None
    header: list[str] | None
    first_line: int
    has_capitals: bool
    """Whether the relations start with one, or with `/r/`."""

    @classmethod
    def of(cls, sample: Sequence[Line], path: Path) -> "TripleLayout":
        """Returns the layout of a file's first lines, or stops if it could be read in two ways."""
        texts = [line for _, line in sample if not line.startswith("#")] or [sample[0][1]]
        separator = max(_SEPARATORS, key=lambda x: _fit(texts, x))
        is_quoted = separator in ",;|" or all(line.startswith('"') for line in texts)
        rows = [(number, _row(line, separator, is_quoted)) for number, line in sample]
        rows = [row for row in rows if _is_row(row[1])]
        require(rows, f"{path}:{sample[0][0]}: {_EXPECTED}")
        # Between spaces a title has three cells too, so a header may follow such lines.
        for place, (number, cells) in enumerate(rows[:5]):
            if any(map(_likeness, cells)):
                break
            if named := _named_columns(cells):
                body = [own for _, own in rows[place + 1 :] if len(own) > max(named[0])]
                capitals = _has_capitals([own[named[0][0]] for own in body])
                return cls(separator, is_quoted, named[0], 0, named[1], cells, number, capitals)
        table = [cells for _, cells in rows]
        is_weighted = all(len(cells) > 3 and _NUMBER.fullmatch(cells[-1]) for cells in table)
        if separator == " ":
            table = [_phrases(cells, is_weighted) for cells in table]
        is_numbered = all(len(x) > 3 and (not x[0] or _NUMBER.fullmatch(x[0])) for x in table)
        if is_numbered and not (is_weighted and min(map(len, table)) == 4):
            columns, weight = (1, 2, 3), 4
        else:
            columns, weight = (0, 1, 2), 3
        triples = [[cells[column] for column in columns] for cells in table]
        relation = _relation_place(triples)
        if relation is None:
            raise UserError(
                f"{path}:{rows[0][0]}: cannot tell which of {', '.join(triples[0])} is the "
                "relation; add a first line that names the columns, such as "
                f"{separator.join(['head', 'relation', 'tail'])!r}"
            )
        capitals = _has_capitals([triple[relation] for triple in triples])
        has_weight = is_weighted or separator != " "
        weighted = weight if has_weight else None
        return cls(separator, is_quoted, columns, relation, weighted, None, rows[0][0], capitals)

    def __str__(self) -> str:
        if self.header:
            head, tail = (self.header[column] for column in self.columns[1:])
            return f"edges from {head} to {tail}, between {_SEPARATORS[self.separator]}"
        order = ["head", "tail"]
        order.insert(self.relation, "relation")
        return f"{', '.join(order)}, between {_SEPARATORS[self.separator]}"

    def rows(self, lines: Iterable[Line], path: Path) -> Iterator[tuple[int, str]]:
        """Yields the lines that hold triples, and warns of titles and comments."""
        skipped = []
        for number, line in lines:
            if not line.strip(self.separator + '" '):
                continue
            if number < self.first_line or (line[0] == "#" and not _is_row(self._split(line))):
                skipped.append(number)
            elif not (self.header and self._split(line) == self.header):
                yield number, line
        if skipped:
            log.warning(
                "%s:%d: skipped a title or comment (%d in all)", path, skipped[0], len(skipped)
            )

    def read(self, line: str) -> tuple[str, str, str, float]:
        """Returns a line's head, relation and tail, and its weight, which is 1 if it has none."""
        cells = self._split(line)
        if self.separator == " " and not self.header:
            cells = _phrases(cells, self.weight is not None)
        if len(cells) <= max(self.columns):
            raise UserError(f"{_EXPECTED}, between {_SEPARATORS[self.separator]}")
        if self.header:
            is_whole = len(cells) <= len(self.header)
        else:
            is_whole = all(not x or _NUMBER.fullmatch(x) for x in cells[max(self.columns) + 1 :])
            is_whole &= self.weight is not None or len(cells) == 3
        if not is_whole:
            raise UserError(
                f"has {len(cells)} cells between {_SEPARATORS[self.separator]}: {_EXPECTED}. "
                "Separate the cells with tabs, and name any other columns in a first line"
            )
        triple, place = [cells[column] for column in self.columns], self.relation
        if not _likeness(triple[place]):  # Files in different orders may have been joined.
            place = next((n for n, x in enumerate(triple) if _likeness(x) == 2), place)
        relation = triple.pop(place)
        if not (
            relation and (_likeness(relation) or not self.has_capitals or relation[0].isupper())
        ):
            raise UserError(f"expected a relation, as on the other lines, and found {relation!r}")
        weight = cells[self.weight] if self.weight is not None and cells[self.weight :] else ""
        number = float(weight.replace(",", ".")) if _NUMBER.fullmatch(weight) else 1.0
        return triple[0], relation, triple[1], number

    def _split(self, line: str) -> list[str]:
        return _row(line, self.separator, self.is_quoted)


@functools.lru_cache(1024)
def relation_name(cell: str) -> str:
    """Returns `IsA` for `/r/IsA`, `is_a` or `isa`. A file's own relation stays as it is spelled."""
    name = cell.removeprefix("/r/").rstrip("/")
    folded = _folded(name)
    if known := _FOLDED.get(folded.removeprefix("not")):
        return f"Not{known}" if folded.startswith("not") else known
    return name


def _row(line: str, separator: str, is_quoted: bool) -> list[str]:
    # `head /r/Relation tail` is clear with either, so a file may mix tabs and spaces.
    if separator in "\t " and "/r/" in line:
        separator = "\t" if "\t" in line else " "
    return _cells(line, separator, is_quoted)


def _cells(line: str, separator: str, is_quoted: bool) -> list[str]:
    if '"' in line and is_quoted and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"))
    else:
        cells = line.split(None if separator == " " else separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_row(cells: list[str]) -> bool:
    """A concept may start with `#`, so a comment is a line that also lacks a relation."""
    return len(cells) > 2 and (not cells[0].startswith("#") or any(map(_likeness, cells)))


def _fit(lines: Sequence[str], separator: str) -> tuple[int, bool]:
    """Ranks a separator by the lines that it cuts into triples. Spaces lose a tie."""
    own = (line for line in lines if separator == "\t" or "\t" not in line)
    rows = [cells for line in own if len(cells := _cells(line, separator, True)) > 2]
    return len(rows) + sum(2 in map(_likeness, cells) for cells in rows), separator != " "


def _phrases(words: list[str], is_weighted: bool) -> list[str]:
    """Joins the words on each side of a relation: `hot dog IsA fast food`."""
    end = len(words) - is_weighted
    places = [place for place, word in enumerate(words) if _likeness(word) == 2]
    if end <= 3 or len(places) != 1 or not 0 < places[0] < end - 1:
        return words
    (place,) = places
    return [" ".join(words[:place]), words[place], " ".join(words[place + 1 : end]), *words[end:]]


@functools.lru_cache(1024)
def _likeness(cell: str) -> int:
    """Is 2 for a relation as ConceptNet spells it, 1 for `is_a` or `isa`, and otherwise 0."""
    if cell.startswith("/r/") or cell.removeprefix("Not") in _RELATIONS:
        return 2
    return int(_folded(cell).removeprefix("not") in _FOLDED)


def _folded(relation: str) -> str:
    return re.sub("[ _-]", "", relation.lower())


def _named_columns(cells: list[str]) -> tuple[tuple[int, ...], int | None] | None:
    """Returns a header's relation, head and tail, and its weight. A line of data gives None."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    relations, concepts, weights = (
        [place for place, name in enumerate(names) if pattern.fullmatch(name)]
        for pattern in (_RELATION_HEADING, _CONCEPT_HEADING, _WEIGHT_HEADING)
    )
    if len(concepts) > 2:  # Beside a head and a tail, "source" is where the triple came from.
        concepts = [place for place in concepts if names[place] != "source"]
    others = [n for n, name in enumerate(names) if name and n not in relations + weights]
    if not relations and len(concepts) == 2:
        relations = [place for place in others if place not in concepts]
    elif len(concepts) != 2 and "relation" in names:
        concepts = others
    if len(relations) != 1 or len(concepts) != 2:
        return None
    first, second = (names[place] for place in concepts)
    if _TAIL_HEADING.fullmatch(first) or _HEAD_HEADING.fullmatch(second):
        concepts.reverse()
    return (*relations, *concepts), next(iter(weights), None)


def _relation_place(triples: list[list[str]]) -> int | None:
    columns = list(zip(*triples, strict=True))
    known = [sum(map(_likeness, column)) for column in columns]
    best, second, _ = sorted(known, reverse=True)
    if best > second and 2 * best >= len(triples):
        return known.index(best)
    if best and all(2 in map(_likeness, triple) for triple in triples):
        return known.index(best)  # Each line says for itself.
    # Relations of the file's own repeat more than its concepts do.
    kinds = [len(set(column)) for column in columns]
    fewest, next_fewest, _ = sorted(kinds)
    place = kinds.index(fewest)
    capitals = [all(cell[:1].isupper() for cell in column) for column in columns]
    is_marked = place == 0 and capitals == [True, False, False] and fewest < next_fewest
    if is_marked or (place < 2 and 4 * fewest <= next_fewest):
        return place
    humps = [all(re.fullmatch(r"\w*[a-z][A-Z]\w*", cell) for cell in x) for x in columns]
    return humps.index(True) if sum(humps) == 1 else None


def _has_capitals(relations: Sequence[str]) -> bool:
    return 2 * sum(x[:1].isupper() or x.startswith("/r/") for x in relations) > len(relations)
