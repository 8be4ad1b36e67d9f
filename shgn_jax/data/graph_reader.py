"""All that turns a context into a graph with features, as it is kept beside a model."""

import json
from dataclasses import asdict, dataclass

from etils import epath

from common.weights.export import reading
from shgn_jax.data.node_features import NODE_ENCODERS, NodeEncoder
from shgn_jax.graphs.concepts import Donors
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.graphs.schema import GraphSettings
from shgn_jax.graphs.story_graph import GraphBuilder


@dataclass(frozen=True)
class GraphReader:
    builder: GraphBuilder
    encoder: NodeEncoder

    @classmethod
    def load(cls, folder: epath.Path) -> "GraphReader":
        with reading(folder / "graph.json") as file:
            record = json.loads(file.read_text())
            settings = GraphSettings(**record["settings"])
            encoder = NODE_ENCODERS[record["encoder"]]
            donors = Donors(record["donors"]) if record["donors"] else None
        knowledge = Knowledge(folder / "conceptnet") if settings.knowledge else None
        return cls(GraphBuilder(settings, knowledge, donors), encoder.load(folder / "node_encoder"))

    def save(self, folder: epath.Path) -> list[str]:
        """Returns the files that need a checksum."""
        builder, files = self.builder, ["graph.json"]
        files += [f"node_encoder/{x}" for x in self.encoder.save(folder / "node_encoder")]
        if builder.knowledge is not None:
            files += [f"conceptnet/{x}" for x in builder.knowledge.save(folder / "conceptnet")]
        (encoder,) = (name for name, kind in NODE_ENCODERS.items() if type(self.encoder) is kind)
        record = {
            "settings": asdict(builder.settings),
            "encoder": encoder,
            "donors": builder.donors and builder.donors.concepts,
        }
        (folder / "graph.json").write_text(json.dumps(record) + "\n")
        return files
