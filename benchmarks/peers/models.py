"""EtriCA and SHGN in PyTorch, put together from `transformers` and PyTorch Geometric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Batch, HeteroData
from torch_geometric.nn import HGTConv
from torch_geometric.utils import scatter, to_dense_batch
from transformers.models.bart.modeling_bart import BartEncoder

from benchmarks.work import GRAPH_HEADS, PAD, SENTENCES, SEPARATOR, Example, Work
from shgn_jax.graphs.schema import EDGE_TYPES, NODE_TYPES

RELATIONS = [(source, "to", target) for source, target in EDGE_TYPES]


def padded(sequences: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.tensor(x).long() for x in sequences], True, PAD)


def _config(kind: str, work: Work, **options: Any) -> Any:
    options |= work.sizes[kind]
    return transformers.AutoConfig.for_model(kind, attn_implementation="sdpa", **options)


def _token_losses(logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
    return F.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), ignore_index=PAD, reduction=reduction
    )


class Etrica(nn.Module):
    def __init__(self, work: Work) -> None:
        super().__init__()
        config = _config("bart", work)
        width, heads = config.d_model, config.encoder_attention_heads
        self.bart: Any = transformers.BartForConditionalGeneration(config)
        self.event_encoder = BartEncoder(config)
        self.event_encoder.embed_tokens = self.bart.model.encoder.embed_tokens
        self.fusion = nn.MultiheadAttention(width, heads, config.dropout, False, batch_first=True)
        self.similarity = nn.Parameter(torch.randn(width, width) / width)

    def collate(self, stories: Sequence[Example]) -> dict[str, Any]:
        batch = {
            name: padded([s[name] for s in stories]) for name in ("context", "events", "target")
        }
        similarities = np.stack([s["similarities"].reshape(SENTENCES, -1) for s in stories])
        separators = padded([np.flatnonzero(s["target"] == SEPARATOR) for s in stories])
        return {**batch, "similarities": torch.tensor(similarities), "separators": separators}

    @staticmethod
    def positions(stories: Sequence[Example]) -> dict[str, int]:
        """With padding."""
        streams = "context", "events", "target"
        return {name: len(stories) * max(len(s[name]) for s in stories) for name in streams}

    def forward(self, batch: dict[str, Any]) -> Tensor:
        context, events, target = batch["context"], batch["events"], batch["target"]
        read = self.bart.model.encoder(context, context != PAD).last_hidden_state
        planned = self.event_encoder(events, events != PAD).last_hidden_state
        attended, _ = self.fusion(planned, read, read, context == PAD, need_weights=False)
        states = self.bart.model.decoder(
            target[:, :-1],
            encoder_hidden_states=torch.cat([read, planned + 0.1 * attended], 1),
            encoder_attention_mask=torch.cat([context, events], 1) != PAD,
            use_cache=False,
        ).last_hidden_state
        words = _token_losses(self.bart.lm_head(states[:, 1:]), target[:, 2:], "mean")
        sentences = states.take_along_dim(batch["separators"][..., None], 1)
        u = sentences @ self.similarity @ sentences.mT / len(self.similarity) ** 0.5
        errors = (batch["similarities"] - torch.sigmoid(u + u.mT)).abs().clamp(min=0.1)
        return words + 0.1 * errors.mean()


class Shgn(nn.Module):
    def __init__(self, work: Work) -> None:
        super().__init__()
        config = _config("bert", work, is_decoder=True, add_cross_attention=True, pad_token_id=PAD)
        width, self.features = config.hidden_size, torch.tensor(work.node_features())
        self.bert: Any = transformers.BertLMHeadModel(config)
        self.global_node = nn.Parameter(torch.randn(width))
        self.hgt = HGTConv(width, width, (list(NODE_TYPES), RELATIONS), GRAPH_HEADS)
        self.final = nn.Linear(2 * width, width)
        self.sentiment_head, self.clue_head = nn.Linear(width, 3), nn.Linear(width, 1)

    def collate(self, stories: Sequence[Example]) -> dict[str, Any]:
        graph = Batch.from_data_list([self._graph(story) for story in stories])
        owners, order = torch.cat([graph[kind].batch for kind in NODE_TYPES]).sort(stable=True)
        return {
            "features": {kind: self.features[graph[kind].x] for kind in NODE_TYPES},
            "edges": graph.edge_index_dict,
            "order": order,
            "owners": owners,
            "most_nodes": int(owners.bincount().max()),
            "sentence_owners": graph["sentence"].batch,
            "target": padded([story["target"] for story in stories]),
            "sentiments": torch.tensor(np.concatenate([s["sentiment"] for s in stories])),
            "clues": torch.tensor(np.concatenate([s["clues"] for s in stories])).float(),
        }

    @staticmethod
    def positions(stories: Sequence[Example]) -> dict[str, int]:
        """With padding."""
        sizes = [(len(s["target"]), sum(len(s[kind]) for kind in NODE_TYPES)) for s in stories]
        return dict(zip(("target", "nodes"), len(stories) * np.max(sizes, 0), strict=True))

    def encode(self, batch: dict[str, Any]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Each type's nodes, and the same as arguments for the decoder."""
        count = len(batch["target"])
        initial = {**batch["features"], "global": self.global_node.expand(count, -1)}
        updated = self.hgt(initial, batch["edges"])
        nodes = {k: self.final(torch.cat([updated[k], initial[k]], 1)) for k in NODE_TYPES}
        by_story = torch.cat(list(nodes.values()))[batch["order"]]
        memory, mask = to_dense_batch(by_story, batch["owners"], 0.0, batch["most_nodes"], count)
        return nodes, {"encoder_hidden_states": memory, "encoder_attention_mask": mask}

    def forward(self, batch: dict[str, Any]) -> Tensor:
        (nodes, memory), target = self.encode(batch), batch["target"]
        logits = self.bert(target[:, :-1], **memory, use_cache=False).logits
        ending = _token_losses(logits, target[:, 1:], "sum") / len(target)
        summed = scatter(nodes["sentence"], batch["sentence_owners"], dim_size=len(target))
        sentiment = F.cross_entropy(self.sentiment_head(summed), batch["sentiments"])
        clue = F.binary_cross_entropy_with_logits(
            self.clue_head(nodes["word"])[:, 0], batch["clues"]
        )
        return 0.8 * ending + 0.1 * sentiment + 0.1 * clue

    def _graph(self, story: Example) -> HeteroData:
        graph, counts = HeteroData(), [len(story[kind]) for kind in NODE_TYPES]
        first = dict(zip(NODE_TYPES, np.cumsum([0, *counts]), strict=False))
        for kind in NODE_TYPES:
            graph[kind].x = torch.tensor(story[kind])
        for number, relation in enumerate(RELATIONS):
            ends = story["senders"] - first[relation[0]], story["receivers"] - first[relation[2]]
            graph[relation].edge_index = torch.tensor(
                np.stack(ends)[:, story["edges"] == number]
            ).long()
        return graph


def build(work: Work, model: str) -> Any:
    """With the same random weights in every process."""
    torch.manual_seed(0)
    return {"etrica": Etrica, "shgn": Shgn}[model](work)
