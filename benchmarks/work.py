"""The work that every contender gets: random stories with the lengths of real ones.

`lengths.json` counts lengths in 2,000 training stories of ROCStories, with the default settings.
`sizes.json` has the sizes of bart-base, bert-base and MiniLM-L6, as `transformers` names them.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shgn_jax.graphs.schema import EDGE_TYPES, NODE_TYPES

Example = dict[str, np.ndarray]

START, PAD, END, SEPARATOR, FIRST_WORD = range(5)
SENTENCES = 4
NODE_TEXTS = 4096
TOP_P, BEAMS, GRAPH_HEADS = 0.9, 5, 8
CHECKED_STORIES = 4
"""Every contender that trains gives its loss on this many, without dropout and in float32."""


def _read(name: str) -> Any:
    return json.loads((Path(__file__).parent / name).read_text())


@dataclass(frozen=True)
class Work:
    folder: Path
    """Holds the random weights."""
    platform: str = "cpu"
    sizes: dict[str, dict[str, Any]] = field(default_factory=lambda: _read("sizes.json"))
    batch_size: int = 64
    pool: int = 50
    """The batches among which each trainer finds its typical one, and is grouped by length."""
    texts: int = 256

    @property
    def on_gpu(self) -> bool:
        return self.platform == "gpu"

    @property
    def product_shape(self) -> tuple[int, int, int]:
        """The rows, inputs and outputs of a feed-forward layer's first product."""
        sizes = self.sizes["bart"]
        return 64 * self.batch_size, sizes["d_model"], sizes["decoder_ffn_dim"]

    @property
    def steps(self) -> int:
        """Training steps in one timing."""
        return 20 if self.on_gpu else 1

    def write_configs(self) -> None:
        """Describes the models as checkpoints do, for the rows that need no weights."""
        for kind in ("bart", "bert"):
            (self.folder / kind).mkdir(exist_ok=True)
            config = {"model_type": kind, **self.sizes[kind]}
            (self.folder / kind / "config.json").write_text(json.dumps(config))

    def stories(self, model: str, count: int) -> list[Example]:
        """Examples for `etrica` or `shgn`. A longer list starts with the shorter one."""
        rng, histograms = np.random.default_rng(0), _read("lengths.json")

        def draw(name: str) -> int:
            lengths, counts = np.array(list(histograms[name].items()), int).T
            return rng.choice(lengths, p=counts / counts.sum())

        def tokens(name: str, *prefix: int) -> np.ndarray:
            size = self.sizes["bart" if model == "etrica" else "bert"]["vocab_size"]
            words = rng.integers(FIRST_WORD, size, draw(name) - len(prefix) - 1)
            return np.array([*prefix, *words, END], np.int32)

        def for_etrica() -> Example:
            target = tokens("target", END, START)
            target[np.linspace(1, len(target) - 2, SENTENCES + 1, dtype=int)[1:]] = SEPARATOR
            sources = {name: tokens(name, START) for name in ("context", "events")}
            similarities = rng.random(SENTENCES**2, np.float32)
            return {**sources, "target": target, "similarities": similarities}

        def for_shgn() -> Example:
            counts = dict(
                zip(NODE_TYPES, (1, SENTENCES, draw("word"), draw("knowledge")), strict=True)
            )
            first = dict(zip(counts, np.cumsum([0, *counts.values()]), strict=False))
            sentences = first["sentence"] + np.arange(SENTENCES)
            edges = [(EDGE_TYPES.index(("sentence",) * 2), s, s + 1) for s in sentences[:-1]]
            for kind in ("global", "word", "knowledge"):
                for node in first[kind] + np.arange(counts[kind]):
                    links = SENTENCES if kind == "global" else draw(f"{kind}_links")
                    for sentence in rng.permutation(sentences)[:links]:
                        edges.append((EDGE_TYPES.index((kind, "sentence")), node, sentence))
                        edges.append((EDGE_TYPES.index(("sentence", kind)), sentence, node))
            columns = np.array(edges, np.int32).T
            return {
                **dict(zip(("edges", "senders", "receivers"), columns, strict=True)),
                **{kind: rng.integers(NODE_TEXTS, size=n) for kind, n in counts.items()},
                "target": tokens("ending", START),
                "sentiment": rng.integers(3, size=1),
                "clues": rng.integers(2, size=counts["word"]),
            }

        return [for_etrica() if model == "etrica" else for_shgn() for _ in range(count)]

    def node_features(self) -> np.ndarray:
        shape = NODE_TEXTS, self.sizes["bert"]["hidden_size"]
        return np.random.default_rng(0).standard_normal(shape, np.float32)

    def flops(self, model: str, positions: Mapping[str, float]) -> float:
        """Of the weights' products, forward and backward, for so many positions of each stream.

        Attention's own products, the graph's edges and the optimiser are not counted.
        """
        if model == "etrica":
            sizes = self.sizes["bart"]
            width, mlp, layers = (
                sizes[k] for k in ("d_model", "decoder_ffn_dim", "decoder_layers")
            )
            encoder = sizes["encoder_layers"] * (4 * width + 2 * sizes["encoder_ffn_dim"])
            source, head = encoder + 2 * width, 0  # With the fusion.
        else:
            sizes = self.sizes["bert"]
            names = "hidden_size", "intermediate_size", "num_hidden_layers"
            width, mlp, layers = (sizes[name] for name in names)
            source, head = 5 * width, width  # Six matrices; half need no gradient for their input.
        source += layers * 2 * width
        target = layers * (6 * width + 2 * mlp) + head + sizes["vocab_size"]
        costs = [
            count * (target if name == "target" else source) for name, count in positions.items()
        ]
        return 6.0 * width * sum(costs)


def positions(model: str, stories: Sequence[Example]) -> dict[str, int]:
    """The real ones of each stream."""
    streams = ("context", "events") if model == "etrica" else NODE_TYPES
    counts = {name: sum(len(story[name]) for story in stories) for name in ("target", *streams)}
    return {**counts, "target": counts["target"] - len(stories)}


def typical(costs: Sequence[float]) -> tuple[int, float]:
    """The index of the cost that is nearest to the mean, and that cost over the mean."""
    shares = np.divide(costs, np.mean(costs))
    index = int(np.abs(shares - 1).argmin())
    return index, float(shares[index])


def shortened(stories: Sequence[Example]) -> list[Example]:
    """With targets a third as long, and as uneven: for warming up, and for trying batch sizes."""
    return [{**s, "target": s["target"][: 2 + len(s["target"]) // 3]} for s in stories]


def require_lengths(found: Sequence[int], stories: Sequence[Example]) -> None:
    """That each text, with its prefix and end token, is as long as its story's target."""
    if list(found) != [len(story["target"]) for story in stories]:
        raise RuntimeError("the texts do not have the lengths that were forced")
