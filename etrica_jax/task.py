"""The task of writing a story from its first sentence and events, for the shared commands."""

from common.commands.task import Task
from common.data import roc, writing_prompts
from etrica_jax.data.codec import StoryCodec
from etrica_jax.data.preparation import parts
from etrica_jax.data.split_files import split_files
from etrica_jax.model_scores import score
from etrica_jax.writer import StoryWriter

_INTRODUCTION = """# Stories from events: `{name}`

Writes a story from its first sentence and a plan of events, which is the task of EtriCA (Tang et
al. 2022). The settings below give its variant. It was trained with storygen-jax, which runs it:

```python
import etrica_jax

writer = etrica_jax.load("FOLDER_OR_HUB_NAME"{arguments})
print(writer.generate("Tom lost his dog.", ["searched park", "heard bark", "found dog"]))
```

`event_graph.json`, for planning, holds each training story's events and the stems of its words.
"""

TASK = Task(
    writer=StoryWriter,
    usual_config="configs/roc.py",
    own_section="stages",
    corpora={"roc": roc.etrica_split, "wp": writing_prompts.paper_split},
    parts=parts,
    select=StoryCodec.trimmed,
    score=score,
    introduction=_INTRODUCTION,
    split_files=split_files,
)
