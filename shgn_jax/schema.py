"""The four types of node and seven types of edge (section 3.2)."""

from collections.abc import Collection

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


def edge_name(source: str, target: str) -> str:
    return f"{source}_to_{target}"


def present(node_types: Collection[str]) -> list[str]:
    """The given types in their order, which JAX does not keep for a dictionary's keys."""
    return [kind for kind in NODE_TYPES if kind in node_types]
