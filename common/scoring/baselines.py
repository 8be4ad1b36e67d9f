"""Systems that need no model, whose scores show what a score is worth."""

from collections.abc import Sequence

from common.scoring.output import Output, sentences


def baselines(outputs: Sequence[Output]) -> dict[str, list[str]]:
    """The predictions of each baseline that these stories have the inputs for."""
    found = {"another_story": [output.reference for output in (*outputs[1:], outputs[0])]}
    if outputs[0].context is not None:
        found["copy_last_sentence"] = [
            " ".join(sentences(o.context or "")[-1:] * len(sentences(o.reference))) for o in outputs
        ]
    if outputs[0].events:
        found["copy_events"] = [" ".join(f"{e} ." for e in o.events or ()) for o in outputs]
    return found
