"""Which figures do not compare with the others in their table, and why."""

from collections.abc import Sequence

from common.scoring.perplexity import BOUND
from common.scoring.report.runs import Run
from common.scoring.report.systems import System
from common.scoring.signature import VERSION

# Each of `Run.inputs`, and what is said when it differs.
_DIFFERENCES = {
    "reference": "its references are spelled differently, which changes the published overlap "
    "and perplexities",
    "subwords": "its subwords differ, which changes the perplexity per token",
    "words": "its vocabulary differs, which changes the word-level perplexity",
    "context": "its contexts differ, which changes repetition and relevance",
    "events": "its events differ, which changes event adherence and alignment",
    "glove": "its coherence and relevance come from different word vectors",
    "sentence_encoder": "its coherence and relevance come from a different sentence encoder",
    "bertscore": "its BERTScore comes from a different model or layer",
}
_DEPENDS_ON = {
    "repetition": ["context"],
    "repetition_published": ["context"],
    "event_adherence": ["events"],
    "event_alignment": ["events"],
    "coherence": ["glove"],
    "relevance": ["glove", "context"],
    "coherence_encoder": ["sentence_encoder"],
    "relevance_encoder": ["sentence_encoder", "context"],
    "bertscore": ["bertscore"],
    "ppl": ["subwords", "reference"],
    "ppl_published": ["subwords", "reference"],
    "ppl_word_level": ["words", "reference"],
    "ppl_per_word": ["reference"],
    "ppl_known": ["reference"],
    **{f"bleu{n}_published": ["reference"] for n in "1234"},
    **{f"rouge{n}_published": ["reference"] for n in "12L"},
}


def obstacle(run: Run, key: str, runs: Sequence[Run]) -> str | None:
    """Returns why a run's score does not compare with those of `runs`, or None if it does."""
    if run.misread_accents:
        return "an earlier release misread its decomposed accents"
    if key in run.signature.outdated:
        return "an earlier release computed that score otherwise"
    if key.endswith(BOUND):
        return "of two bounds, the lower need not belong to the better model"
    if key.startswith("ppl"):  # A run that is not in the column sets no standard for it.
        runs = [other for other in runs if key in other.scores]
    parts = (x for x in _DEPENDS_ON.get(key, ()) if _first_unlike(run, x, runs))
    return next((_DIFFERENCES[part] for part in parts), None)


def comparability_warnings(groups: Sequence[Sequence[System]]) -> list[str]:
    """Returns sentences on all that does not compare, between tables and within each."""
    warnings = []
    if len(groups) > 1:
        sides = " against ".join(", ".join(system.name for system in group) for group in groups)
        warnings.append(
            f"The signatures differ ({sides}): they were scored on other references or for "
            "another paper. Their figures do not compare, so each side has its own tables."
        )
    for group in groups:
        runs = [run for system in group for run in system.runs]
        warnings += _of_earlier_releases(runs)
        for run in runs:
            for part, difference in _DIFFERENCES.items():
                if first := _first_unlike(run, part, runs):
                    warnings.append(f"{run.name}: beside {first.name}, {difference}.")
        for system in group:
            if len({run.training["settings"] for run in system.runs if run.training}) > 1:
                warnings.append(
                    f"{system.name}: its runs were trained with settings that differ in more "
                    "than the seed. They are averaged because they were given one name."
                )
    return warnings


def _first_unlike(run: Run, part: str, runs: Sequence[Run]) -> Run | None:
    """The first run that has this input sets the standard. It is returned if `run` departs."""
    if part not in run.inputs:
        return None
    first = next((other for other in runs if part in other.inputs), run)
    return None if first.inputs[part] == run.inputs[part] else first


def _of_earlier_releases(runs: Sequence[Run]) -> list[str]:
    names: dict[str, list[str]] = {}
    for run in runs:
        if run.signature.version == VERSION:
            continue
        text = f"scored by an earlier release (signature v{run.signature.version}). "
        if run.misread_accents:
            text += "It misread the decomposed accents in these texts, so none of these scores "
            text += "compares with new ones; evaluate again."
        else:
            outdated = ", ".join(sorted(run.signature.outdated & run.scores.keys()))
            text += "All these scores compare with new ones"
            text += f" except {outdated}, which is now computed otherwise." if outdated else "."
            if run.signature.version == 1 and not run.scored:
                text += " That holds unless the texts have decomposed accents, which cannot be "
                text += "checked without the stories file."
        names.setdefault(text, []).append(run.name)
    return [f"{', '.join(own)}: {text}" for text, own in names.items()]
