"""The paper's two corpora, by their names in `data.corpus`."""

from common.data import roc, writing_prompts
from common.data.corpus import Locate

CORPORA: dict[str, Locate] = {"roc": roc.etrica_split, "wp": writing_prompts.paper_split}
