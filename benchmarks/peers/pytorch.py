"""Training and decoding in PyTorch. On a GPU they compute in bfloat16, as ours do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.utils._pytree import tree_map_only

from benchmarks.peers.models import build, padded
from benchmarks.peers.products import fastest, onednn_linear, using
from benchmarks.turns import Ready, at_best_batch_size
from benchmarks.work import (
    BEAMS,
    CHECKED_STORIES,
    END,
    PAD,
    START,
    TOP_P,
    Example,
    Work,
    require_lengths,
    typical,
)


def train(work: Work, model: str, grouped: bool = False, compiled: bool = False) -> Ready:
    device, size = _device(work), work.batch_size
    network, stories = build(work, model).to(device), work.stories(model, work.pool * size)
    with torch.no_grad():
        loss = network.eval()(_to(device, network.collate(stories[:CHECKED_STORIES]))).item()
    if grouped:
        stories.sort(key=lambda story: (len(story["target"]), len(story["context"])))
    batches = [stories[start : start + size] for start in range(0, len(stories), size)]
    costs = [work.flops(model, network.positions(batch)) for batch in batches]
    index, share = typical(costs)
    batch = _to(device, network.collate(batches[index]))

    optimizer = torch.optim.Adam(network.train().parameters(), 5e-5, fused=True)
    forward = torch.compile(network) if compiled else network

    def ready(linear: str) -> Ready:
        def run(batch: dict[str, Any] = batch) -> float:
            for _ in range(work.steps):
                with torch.autocast(device, torch.bfloat16, enabled=work.on_gpu), using(linear):
                    loss = forward(batch)
                loss.backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                optimizer.step()
                optimizer.zero_grad()
            return loss.item()

        # MKL compiles and tunes nothing for a shape, so a small batch warms everything up.
        is_plain = not (work.on_gpu or compiled or linear != "default")
        run(network.collate(batches[index][:CHECKED_STORIES]) if is_plain else batch)
        return Ready(run, share * work.steps * size, {"loss": loss, "products": linear})

    if work.on_gpu:  # There is nothing to choose, so it compiles while the others do.
        return ready("default")
    return Ready(_untuned, 0, {}, lambda: ready(fastest(work.product_shape, device)))


class _ForcedLengths(transformers.LogitsProcessor):
    def __init__(self, stories: Sequence[Example], beams: int) -> None:
        self._lengths = torch.tensor([len(s["target"]) for s in stories]).repeat_interleave(beams)

    def __call__(self, ids: Any, scores: Any) -> Any:
        self._lengths = self._lengths.to(scores.device)
        # One column changes, which costs next to nothing.
        scores[:, END] = torch.where(ids.shape[1] + 1 >= self._lengths, 1e4, -1e9)
        return scores


def generate(work: Work, model: str) -> Ready:
    """Nucleus sampling from EtriCA's `bart` variant, or beam search from SHGN."""
    device = _device(work)
    network = build(work, model).eval().to(device)
    if model == "etrica":
        network = network.bart
    writer = network if model == "etrica" else network.bert
    writer.to(torch.bfloat16 if work.on_gpu else torch.float32)
    search = (
        dict(do_sample=True, top_p=TOP_P, top_k=0) if model == "etrica" else dict(num_beams=BEAMS)
    )
    writer.generation_config = transformers.GenerationConfig(
        max_length=128, decoder_start_token_id=END, eos_token_id=END, pad_token_id=PAD, **search
    )

    @torch.inference_mode()
    def write_batch(batch: Sequence[Example]) -> None:
        if model == "etrica":
            ids, beams = padded(_sources(batch)).to(device), 1
            inputs = {"input_ids": ids, "attention_mask": ids != PAD}
        else:
            inputs, beams = network.encode(_to(device, network.collate(batch)))[1], BEAMS
            inputs["encoder_hidden_states"] = inputs["encoder_hidden_states"].to(writer.dtype)
            caches = transformers.DynamicCache(), transformers.DynamicCache()
            inputs["past_key_values"] = transformers.EncoderDecoderCache(*caches)
            inputs["input_ids"] = torch.full((len(batch), 1), START, device=device)
        texts = writer.generate(**inputs, logits_processor=[_ForcedLengths(batch, beams)])
        require_lengths(((texts[:, 1:] == END).int().argmax(1) + 2).tolist(), batch)

    return at_best_batch_size(write_batch, work, model)


def sample_without_cache(work: Work, count: int) -> Ready:
    """As the EtriCA authors do: the whole model runs again for every token."""
    device, stories = _device(work), work.stories("etrica", count)
    bart, source = (
        build(work, "etrica").bart.eval().to(device),
        padded(_sources(stories)).to(device),
    )
    nucleus: Any = transformers.TopPLogitsWarper(TOP_P)

    @torch.inference_mode()
    def write(length: int) -> list[list[int]]:
        ids = torch.full((count, 1), END, device=device)
        while ids.shape[1] < length:
            with torch.autocast(device, torch.bfloat16, enabled=work.on_gpu):
                logits = bart(source, source != PAD, ids, use_cache=False).logits[:, -1].float()
            ids = torch.cat([ids, nucleus(ids, logits).softmax(-1).multinomial(1)], 1)
        return ids.tolist()

    longest = max(len(story["target"]) for story in stories)
    write(longest if work.on_gpu else 3)  # A GPU is slow the first time that it meets each length.
    return Ready(lambda: write(longest), count, {})


def multiply(work: Work, repeats: int) -> Ready:
    options: Any = {"device": _device(work), "dtype": torch.bfloat16 if work.on_gpu else None}
    shape = work.product_shape
    a, b = torch.randn(shape[:2], **options), torch.randn(shape[1:], **options)
    product: Tensor = a @ b

    def ready(linear: str) -> Ready:
        def run() -> float:
            for _ in range(repeats):
                # Into the last product's memory where it can, since fresh pages would be timed too.
                last = torch.mm(a, b, out=product) if linear == "default" else onednn_linear(a, b.T)
            return last[0, 0].item()

        return Ready(run, 2.0 * repeats * float(np.prod(shape)), {"products": linear})

    return Ready(_untuned, 0, {}, lambda: ready(fastest(shape, _device(work))))


def _untuned() -> None:
    raise RuntimeError("the products are chosen on a quiet machine, before any turn")


def _sources(stories: Sequence[Example]) -> list[np.ndarray]:
    return [np.concatenate([story["context"], story["events"]]) for story in stories]


def _device(work: Work) -> str:
    return "cuda" if work.on_gpu else "cpu"


def _to(device: str, batch: dict[str, Any]) -> dict[str, Any]:
    return tree_map_only(Tensor, lambda x: x.to(device, non_blocking=True), batch)
