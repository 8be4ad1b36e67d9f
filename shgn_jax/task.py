"""The task of writing a story's ending, for the shared commands."""

from common.commands.task import Task
from common.data.corpus import require_two_sentences
from common.data.roc import shgn_split
from shgn_jax.data.preparation import parts
from shgn_jax.data.split_files import split_files
from shgn_jax.model_scores import score
from shgn_jax.writer import EndingWriter

_INTRODUCTION = """# Story endings: `{name}`

Writes a story's ending, which is the task of SHGN (Wang et al. 2022). The settings below give its
variant. It was trained with storygen-jax, which runs it:

```python
import shgn_jax

writer = shgn_jax.load("FOLDER_OR_HUB_NAME"{arguments})
print(writer.generate("Tom lost his dog. He looked all day. He heard a bark. He opened the door."))
```

If the model reads concepts, its folder has some of ConceptNet (Speer et al. 2017), which is under
CC BY-SA 4.0.
"""

TASK = Task(
    writer=EndingWriter,
    usual_config="configs/shgn_roc.py",
    own_section="graph",
    corpora={"roc": shgn_split},
    parts=parts,
    select=lambda codec, stories, split: require_two_sentences(stories),
    score=score,
    introduction=_INTRODUCTION,
    split_files=split_files,
)
