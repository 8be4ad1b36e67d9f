"""The sentences under a table. Each appears only where the table has what it explains."""

from collections.abc import Iterable, Sequence

from common.scoring.report import quoted
from common.scoring.report.cells import BETTER, INCOMPARABLE, WITHIN_SEEDS, WORSE, Cell
from common.scoring.report.columns import Column
from common.scoring.report.known_words import KNOWN_STORIES
from common.scoring.report.systems import System

_BASELINES = {
    "another_story": '"another story" is the next story\'s reference',
    "copy_last_sentence": '"copy last sentence" repeats the context\'s last sentence',
    "copy_events": '"copy events" is the plan itself',
    "commonest_triggers": '"commonest triggers" plans training\'s commonest verbs for every story',
}


def on_figures(cells: Sequence[Cell]) -> list[str]:
    """Returns what the signs in these cells mean."""
    notes = ["Higher is better under ↑, and lower under ↓."]
    if any(cell.is_best for cell in cells):
        notes.append("Bold is the best of the measured systems, significant or not.")
    if any(cell.sd for cell in cells):
        notes.append(
            "A system with several seeds shows their mean ± standard deviation, and the mean of "
            "their intervals."
        )
    if any(cell.interval for cell in cells):
        notes.append("Brackets hold 95% bootstrap intervals over the stories.")
    if any(cell.verdict == INCOMPARABLE for cell in cells):
        notes.append(
            "† does not compare with the rest of its column, as it is only a bound, or was scored "
            "by an earlier release, over other tokens or from other inputs. It is neither tested "
            "nor ranked."
        )
    if any(cell.value == "-" for cell in cells):
        notes.append('"-" is a score that was not computed or not reported for that row.')
    return notes


def on_tests(
    systems: Sequence[System], columns: Sequence[Column], rows: Sequence[Sequence[Cell]]
) -> list[str]:
    """Returns how the systems, whose cells are `rows`, were tested, and which were not."""
    cells, first, notes = [cell for row in rows for cell in row], systems[0].name, []
    lacking = [x.name for x in systems if not all(run.scored for run in x.runs)]
    if any(cell.p is not None for cell in cells):
        if any(cell.verdict in (BETTER, WORSE) for cell in cells):
            notes.append(
                f"▲ is better and ▼ worse than {first} at p < 0.05, and doubled at p < 0.01, in a "
                "paired test that is not corrected for multiple comparisons."
            )
        else:
            notes.append(f"No gap from {first} reaches p < 0.05 in a paired test.")
        notes.append(_on_seeds(systems))
        untested = [
            column.heading
            for column, own in zip(columns, zip(*rows, strict=True), strict=True)
            if any(
                cell.value != "-" and not cell.verdict and system.name not in lacking
                for system, cell in zip(systems[1:], own[1:], strict=True)
            )
        ]
        if untested:
            notes.append(f"Gaps in {', '.join(untested)} are not tested.")
    if any(cell.verdict == WITHIN_SEEDS for cell in cells):
        notes.append(
            f"A gap from {first} that is within the range of any one system's seeds is never "
            "called significant."
        )
    if lacking and len(systems) > 1:
        which = "Nothing is tested" if first in lacking else "Not all is tested"
        notes.append(f"{which}, as a stories file is missing for {', '.join(lacking)}.")
    return notes


def _on_seeds(systems: Sequence[System]) -> str:
    if all(len(system.runs) == 1 for system in systems):
        return (
            "Each system has one run, so the test reflects the choice of stories only: two seeds "
            "of one system may differ as much."
        )
    if all(len(system.models) == 1 for system in systems):
        return (
            "The test reflects the choice of stories and of decoding seed, but not of training "
            "seed: two trainings of one system may differ as much."
        )
    note = "The test reflects the choice of both stories and seeds"
    if single := [system.name for system in systems if len(system.models) == 1]:
        return f"{note}, taking {', '.join(single)} to vary between seeds as the others do."
    return f"{note}."


def on_unknown_words(systems: Sequence[System]) -> list[str]:
    """Returns how many of the references' words each model lacks, if any does."""
    runs, notes = {system.name: system.runs[0] for system in systems}, []
    lacking = [
        f"{name} {run.tokens['unknown_words']:,} of {run.tokens['reference_words']:,}"
        for name, run in runs.items()
        if run.tokens.get("unknown_words")
    ]
    if lacking:
        notes.append(f"Words of the references that a vocabulary lacks: {'; '.join(lacking)}.")
    if known := max(run.scores.get(KNOWN_STORIES, 0) for run in runs.values()):
        notes.append(f"The perplexity per known word is on the {known:,} stories that have none.")
    return notes


def on_baselines(names: Iterable[str]) -> list[str]:
    """Returns what these baselines write."""
    if known := [_BASELINES[name] for name in names if name in _BASELINES]:
        return [f"Baselines need no model, and show what a score is worth: {'; '.join(known)}."]
    return []


def on_quoted(systems: Sequence[System], paper: str, corpus: str) -> list[str]:
    """Returns where the quoted rows come from, and whether the measured ones compare with them."""
    stories, whole = systems[0].runs[0].scores["count"], quoted.TEST_STORIES.get((paper, corpus))
    source = (
        f"Quoted rows are from {quoted.PAPERS[paper]}, on the whole test split of "
        f"{quoted.CORPORA[corpus]}"
    )
    if whole in (None, stories):
        source += "; they compare only with scores on that split."
    else:
        source += f" ({whole:,} stories), so they do not compare with these on {stories:,}."
    notes = [
        '"As published" is computed as the paper\'s authors did, and is only for comparing with '
        "their table.",
        source,
        quoted.ROW_NAMES[paper],
    ]
    lacking = [system.name for system in systems if not system.has("rouge1_published")]
    if paper == "etrica" and lacking:
        notes.append(
            f"ROUGE as published is not among the stored scores of {', '.join(lacking)}, and "
            "plain ROUGE does not compare with the paper's; evaluate again to get it."
        )
    return notes


def on_runs(systems: Sequence[System]) -> list[str]:
    """Returns which runs make up each of these systems."""
    return [
        f"{system.name} is the mean of {'; '.join(run.name for run in system.runs)}."
        for system in systems
    ]
