"""All that turns a context into a graph with node features, as it is kept beside a model."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from etils import epath
from jaxtyping import Int

from common.base.storage import write_whole
from common.data.examples import Example
from common.data.sentence_encoder import SentenceEncoder
from common.inference.generation import FEW_STORIES
from common.text.forms import split_punctuation
from common.weights.export import reading
from shgn_jax.data.features import FIRST_WORD, UNKNOWN
from shgn_jax.graphs.concepts import Donors
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.graphs.schema import GraphSettings
from shgn_jax.graphs.story_graph import GraphBuilder, StoryGraph

log = logging.getLogger("storygen")

MAX_WORDS = 32
GRAPH, WORDS = "graph.json", "words.json"


def words_of(text: str) -> list[str]:
    """Returns the text's words in lower case, split as GloVe's are."""
    return split_punctuation(text.lower()).replace("'s ", " 's ").replace("n't", " n't").split()


@dataclass(frozen=True)
class WordIndexer:
    """Numbers the words that have a GloVe vector. 0 is padding."""

    vocabulary: Sequence[str]

    @classmethod
    def load(cls, folder: epath.Path) -> "WordIndexer":
        with reading(folder / WORDS) as file:
            return cls(json.loads(file.read_text()))

    def save(self, folder: epath.Path) -> list[str]:
        """Writes the vocabulary, and returns the names of the files that need a checksum."""
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / WORDS, json.dumps(list(self.vocabulary)))
        return [WORDS]

    def embed(self, texts: Sequence[str]) -> Int[np.ndarray, "texts max_words"]:
        """Returns the numbers of each text's first `MAX_WORDS` words."""
        numbers = {word: number for number, word in enumerate(self.vocabulary, FIRST_WORD)}
        table, shortened = np.zeros((len(texts), MAX_WORDS), np.int32), 0
        for row, words in zip(table, map(words_of, texts), strict=True):
            row[: len(words)] = [numbers.get(word, UNKNOWN) for word in words[:MAX_WORDS]]
            shortened += len(words) > MAX_WORDS
        if shortened:
            log.warning(
                "The BiLSTM reads only the first %d words of %d nodes", MAX_WORDS, shortened
            )
        return table


NodeEncoder = SentenceEncoder | WordIndexer
NODE_ENCODERS: dict[str, type[NodeEncoder]] = {
    "sentence_encoder": SentenceEncoder,
    "lstm": WordIndexer,
}


@dataclass(frozen=True)
class GraphReader:
    """Builds graphs, and gives their nodes a sentence encoder's vector or a BiLSTM's words."""

    builder: GraphBuilder
    encoder: NodeEncoder

    @classmethod
    def load(cls, folder: epath.Path) -> "GraphReader":
        with reading(folder / GRAPH) as file:
            record = json.loads(file.read_text())
            settings = GraphSettings(**record["settings"])
            encoder = NODE_ENCODERS[record["encoder"]]
            donors = Donors(record["donors"]) if record["donors"] else None
        knowledge = Knowledge(folder / "conceptnet") if settings.knowledge else None
        return cls(GraphBuilder(settings, knowledge, donors), encoder.load(folder / "node_encoder"))

    def save(self, folder: epath.Path) -> list[str]:
        """Writes what `load` reads, and returns the names of the files that need a checksum."""
        builder, files = self.builder, [GRAPH]
        files += [f"node_encoder/{x}" for x in self.encoder.save(folder / "node_encoder")]
        if builder.knowledge is not None:
            files += [f"conceptnet/{x}" for x in builder.knowledge.save(folder / "conceptnet")]
        (encoder,) = (name for name, kind in NODE_ENCODERS.items() if type(self.encoder) is kind)
        record = {
            "settings": asdict(builder.settings),
            "encoder": encoder,
            "donors": builder.donors and builder.donors.concepts,
        }
        write_whole(folder / GRAPH, json.dumps(record) + "\n")
        return files

    def embed(self, texts: Sequence[str], stories: int) -> np.ndarray:
        """Returns the features of the nodes of so many stories."""
        if isinstance(self.encoder, SentenceEncoder) and stories <= FEW_STORIES:
            return self.encoder.embed_few(texts)
        return self.encoder.embed(texts)


def graph_examples(graphs: Sequence[StoryGraph]) -> tuple[list[Example], list[str]]:
    """Returns each graph's vectors, and the distinct texts that their nodes point to."""
    numbers, examples = {"": 0}, []  # The global node, and padding.
    for graph in graphs:
        nodes, types, receivers, senders, *_ = graph.to_jraph()
        vectors = {
            kind: [numbers.setdefault(text, len(numbers)) for text in own]
            for kind, own in nodes.items()
        }
        vectors |= {"edges": types, "senders": senders, "receivers": receivers}
        vectors["clues"] = [word in graph.clue_words for word in graph.words]
        examples.append({name: np.asarray(x, np.int32) for name, x in vectors.items()})
    return examples, list(numbers)
