"""Gives each mask in a text a name: one from the prompts where one fits, or else a new one."""

import difflib
import hashlib
import re
from collections.abc import Sequence

from common.text.names import FEMALE, MALE, MASKS, NEUTRAL, mask_names, names_in

# Each is masked as its kind wherever it stands, and is no ordinary word.
NEW_NAMES = {
    MALE: """Adam Alan Andrew Ben Brian Carlos Dan David Eric Fred George Greg Henry Jake Jason
        Jeff Jim Joe John Kevin Luke Matt Mike Nathan Omar Paul Peter Steve Tim Tom""".split(),
    FEMALE: """Alice Amy Anna Beth Carla Clara Diana Ellen Emily Emma Gina Hannah Jane Jenny Julia
        Karen Kate Laura Linda Lisa Lucy Maria Megan Molly Nina Olivia Rachel Sarah Tina""".split(),
    NEUTRAL: "Alex Casey Chris Dana Jamie Jesse Jordan Morgan Robin Sam Taylor".split(),
}
_MASK = "|".join(map(re.escape, MASKS))
_BROKEN = re.compile(r"(\[ ?)?\b((?i:female|male|neutral)\b|[A-Z]+)( ?\])?")
_SENTENCE_END = re.compile(r"(?<!\b[MD]r)(?<!\bMs)(?<!\bMrs)[.!?]|[|\t]")
# "And" ends a clause unless it follows a name.
_CLAUSE_END = re.compile(
    r"[;:\"]|\b(?:but|because|so|when|while|if|until|since|then|that|where|[a-z]+,? and)\b"
)
_SUBJECT = {
    mask: re.compile(rf"\b(?:{word})\b", re.IGNORECASE)
    for mask, word in zip(MASKS, ("he", "she", "he|she"), strict=True)
}
_OWNER = {
    mask: re.compile(rf"\b(?:{word})\b", re.IGNORECASE)
    for mask, word in zip(MASKS, ("his", "her", "his|her"), strict=True)
}
_NAME_START = re.compile(r"\b[A-Z]\w*[-' ]$")
_POSSESSOR = re.compile(r"(?:[A-Z]\w*[- ])?\w+'s\b")
_INTRODUCTION = re.compile(r"\b(?:named(?: him| her| it)?|name (?:was|is)),? $")
_ROLE = re.compile(
    r"""\b(friend|boyfriend|girlfriend|husband|wife|brother|sister|son|daughter|cousin|uncle|aunt
    |neighbor|roommate|boss|coworker|dog|puppy|cat|kitten|mrs?|ms|dr)[,.]?\ ?$""",
    re.IGNORECASE | re.VERBOSE,
)


def mend_masks(text: str, prompts: Sequence[str] = ()) -> str:
    """Returns the text with whole masks for broken ones. What the prompts spell so stays."""

    typed = re.sub(_MASK, "", " ".join(prompts))

    def mended(match: re.Match[str]) -> str:
        opens, word, closes = match.groups()
        mask = f"[{word.upper()}]"
        if not (opens and closes):
            is_cut_off = opens and match.end() == len(text)
            cut = [x for x in MASKS if is_cut_off and x.startswith(mask[:-1])]
            if not word.isupper() or not (opens or closes or mask in MASKS):
                return match[0]
            mask = cut[0] if cut else mask
        close = difflib.get_close_matches(mask, MASKS, 1, cutoff=0.85)
        return close[0] if close and match[0] not in typed else match[0]

    return re.sub(rf"(?<=[\w\]])(?={_MASK})", " ", _BROKEN.sub(mended, text))


def unmask(text: str, prompts: Sequence[str], seed: int, unlisted: Sequence[str] = ()) -> str:
    """Returns the text with a name for each mask. `unlisted` are other names in the prompts."""
    cast = _Cast(prompts, seed)
    cast.lend(text, unlisted)
    named, *rest = re.split(f"({_MASK})", text)
    for mask, sequel in zip(rest[::2], rest[1::2], strict=True):
        named += cast.name(mask, named) + sequel
    return named


def unmask_plan(text: str, prompts: Sequence[str], seed: int = 0) -> str:
    """Returns events with the story's names and no other change. They mask back as they were."""
    text = mend_masks(text, prompts)
    named = unmask(text, prompts, seed)
    # After "in", the prompt's April would be read as a month.
    return named if mask_names(named) == mask_names(text) else unmask(text, [], seed)


class _Cast:
    """The people of one story, by their mask, in the order in which they came in."""

    def __init__(self, prompts: Sequence[str], seed: int) -> None:
        self.prompts = "\n".join(prompts)
        self.seed = seed
        self.people: dict[str, list[str]] = {mask: [] for mask in MASKS}
        self.roles: dict[tuple[str, str], str] = {}
        """Who "his sister [FEMALE]" is."""
        self.parts: dict[tuple[str, str], str] = {}
        """What follows "Mary-", "O'" or "Tom ", and is no person of its own."""
        for prompt in prompts:
            for match, mask in names_in(prompt):
                before = prompt[: match.start()].replace("’", "'")
                start = _NAME_START.search(before)
                if start and (not start[0].endswith(" ") or names_in(start[0])):
                    self.parts[mask, start[0]] = match[0]
                else:
                    self._note(mask, match[0], before)

    def lend(self, text: str, unlisted: Sequence[str]) -> None:
        """Lets a mask that nobody has stand for a person whom the text would otherwise forget."""
        opening = re.search(rf"(?:^|[.!?] )({_MASK})", text)
        if not opening or self.people[opening[1]] or opening[1] in self.prompts:
            return
        kinds = (MALE, FEMALE) if opening[1] == NEUTRAL else (NEUTRAL,)
        listed = [name for kind in kinds if kind not in text for name in self.people[kind]]
        forgotten = [name for name in (*unlisted, *listed) if name not in text]
        if forgotten and text.index(opening[1]) == opening.start(1):
            self.people[opening[1]].append(forgotten[0])

    def name(self, mask: str, before: str) -> str:
        """Returns the name of the mask that follows the text `before`."""
        for (kind, start), part in self.parts.items():
            if kind == mask and before.endswith(start):
                return part
        name = self._choose(mask, before)
        self._note(mask, name, before)
        return name

    def _choose(self, mask: str, before: str) -> str:
        people, sentence = self.people[mask], _SENTENCE_END.split(before)[-1]
        others = [x for x in people if not _names(sentence, x)]
        if _INTRODUCTION.search(sentence):
            # The first prompt's people are known already, unless the text repeats it.
            first = self.prompts.split("\n")[0]
            fits = [x for x in people if not _names(first, x) or f"{sentence.strip()} {x}" in first]
            fits = [x for x in fits if not _names(before, x)]
        elif role := _ROLE.search(sentence):
            if known := self.roles.get((mask, role[1].lower())):
                return known
            owner = people[:1] if _OWNER[mask].search(sentence) else []
            fits = [x for x in others if x not in (*owner, *self.roles.values())]
        else:
            clause = _CLAUSE_END.split(sentence)[-1]
            clause = _POSSESSOR.sub("", clause)  # "Tom's mom fed [MALE]" may mean Tom.
            fits = others or [x for x in people if not _names(clause, x)]
            if len(fits) == len(people) > 1 and _SUBJECT[mask].search(clause):
                fits = fits[1:]  # In "he told [MALE]", "he" is the main person.
        return fits[0] if fits else self._new(mask, before)

    def _note(self, mask: str, name: str, before: str) -> None:
        if name not in self.people[mask]:
            self.people[mask].append(name)
        if role := _ROLE.search(before):
            self.roles.setdefault((mask, role[1].lower()), name)

    def _new(self, mask: str, before: str) -> str:
        def rank(name: str) -> tuple[bool, bytes]:
            draw = f"{self.seed} {name} {self.prompts}".encode(errors="replace")
            return _names(f"{self.prompts} {before}", name), hashlib.sha256(draw).digest()

        return min(NEW_NAMES[mask], key=rank)


def _names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"\b{re.escape(name)}\b", text))
