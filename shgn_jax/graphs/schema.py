"""The four types of node and seven types of edge (section 3.2), and which a graph has."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

from common.base.errors import require_positive

NODE_TYPES = ("global", "sentence", "word", "knowledge")
"""A graph's nodes are numbered type by type, in this order."""

EDGE_TYPES = (
    ("global", "sentence"),
    ("sentence", "global"),
    ("sentence", "sentence"),
    ("knowledge", "sentence"),
    ("sentence", "knowledge"),
    ("word", "sentence"),
    ("sentence", "word"),
)

SENTIMENTS = ("negative", "neutral", "positive")


@dataclass(frozen=True)
class GraphSettings:
    """The `graph` section of a config."""

    global_node: bool = True
    words: bool = True
    knowledge: bool = True
    max_concepts: int = 32
    shuffle_knowledge: bool = False
    lower_case: bool = False

    def __post_init__(self) -> None:
        require_positive("graph.", self, "max_concepts")

    @property
    def node_types(self) -> tuple[str, ...]:
        wanted = self.global_node, True, self.words, self.knowledge
        return tuple(itertools.compress(NODE_TYPES, wanted))


def edge_name(source: str, target: str) -> str:
    return f"{source}_to_{target}"


def present(node_types: Collection[str]) -> list[str]:
    """Returns the given types in their order, which JAX does not keep for a dictionary's keys."""
    return [kind for kind in NODE_TYPES if kind in node_types]
