import math

import pytest
import torch
import transformers
from etils import epath

from common.base.config import load_config
from common.bundled import resolve
from common.nn.decoding import Decoding
from common.text.readers import read_stories
from common.weights.bart import bart_config, bart_params
from common.weights.checkpoint import Checkpoint
from etrica_jax.evaluate import evaluate
from etrica_jax.models.etrica import Etrica, EtricaConfig
from etrica_jax.planning.extraction import plans_of
from etrica_jax.task import TASK
from etrica_jax.writer import StoryWriter
from tests.support import scramble


def test_both_perplexities_are_pytorchs_at_any_batch_size(tmp_path):
    _, codec = TASK.build(load_config("configs/roc.py:tiny"))
    config = transformers.BartConfig.from_pretrained(resolve("@tiny-bart"), vocab_size=1004)
    theirs = scramble(transformers.BartForConditionalGeneration(config))
    theirs.save_pretrained(tmp_path / "torch")
    checkpoint = Checkpoint.find(str(tmp_path / "torch"))
    model = Etrica(EtricaConfig(bart_config(checkpoint), "joined", "none", 0, 0, 0))
    data = {"path": "@sample", "corpus": "roc"}
    writer = StoryWriter("etrica", model, bart_params(checkpoint), codec, Decoding(1), data)
    writer.save(epath.Path(tmp_path))

    stories, losses, word_losses = read_stories(resolve("@sample/val.tsv")), [], []
    for example in map(codec.encode, stories, plans_of(stories)):
        source = torch.tensor([[*example["context"], *example["events"]]])
        target = torch.tensor(example["target"]).long()
        logits = theirs(source, decoder_input_ids=target[None, :-1]).logits[0].detach()
        own = torch.nn.functional.cross_entropy(logits, target[1:], reduction="none")
        own[0] = 0  # <s> is given.
        losses.append(own)
        word_losses.append(own[1:][target[2:] != codec.special.separators[0]])
    batches = [torch.nn.utils.rnn.pad_sequence(part).mean() for part in (losses[:10], losses[10:])]

    for batch_size in (1, 64):
        scores = evaluate(tmp_path, "val", batch_size=batch_size)
        assert scores["ppl"] == pytest.approx(math.exp(torch.cat(word_losses).mean()), rel=1e-4)
        assert scores["ppl_published"] == pytest.approx(math.exp(sum(batches) / 2), rel=1e-4)
