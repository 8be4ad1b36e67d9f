"""The sentence encoder against `transformers` and `sentence-transformers`."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from common.base.errors import UserError
from common.bundled import resolve
from common.data.sentence_encoder import SentenceEncoder
from common.weights.checkpoint import Checkpoint
from tests.support import for_torch, padded, scramble

TEXTS = ["Tom lost his dog in the park, and he looked for it all day long.", "dog", "She ran."]
SMALL = dict(vocab_size=1000, hidden_size=24, num_hidden_layers=2, num_attention_heads=2)


def encoder_of(name):
    return SentenceEncoder.from_checkpoint(Checkpoint.find(str(name)))


def their_output(model, encoder):
    tokenizer = encoder.tokenizer
    tokens = padded([tokenizer.enclose(tokenizer.encode(t)) for t in TEXTS], len(tokenizer))
    with torch.no_grad():
        return model(**for_torch(tokens, tokenizer.pad))


def small_model(kind, folder):
    config = transformers.AutoConfig.for_model(kind, intermediate_size=20, **SMALL)
    model = scramble(transformers.AutoModel.from_config(config))
    model.save_pretrained(folder)
    shutil.copy(
        resolve("@tiny-bert" if kind == "bert" else "@tiny-bart") / "tokenizer.json", folder
    )
    return model


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_plain_checkpoint_uses_its_pooler(kind, tmp_path):
    theirs, encoder = small_model(kind, tmp_path), encoder_of(tmp_path)
    expected = their_output(theirs, encoder).pooler_output
    np.testing.assert_allclose(encoder.embed(TEXTS), expected, atol=1e-5)


def test_a_checkpoint_that_states_its_pooling(tmp_path, write):
    theirs = small_model("bert", tmp_path)
    write("modules.json", json.dumps([{"type": "models.Pooling", "path": "1_Pooling"}]))
    write(
        "1_Pooling/config.json",
        '{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}',
    )
    encoder = encoder_of(tmp_path)
    expected = their_output(theirs, encoder).last_hidden_state[:, 0]
    np.testing.assert_allclose(encoder.embed(TEXTS), expected, atol=1e-5)
    write("1_Pooling/config.json", '{"pooling_mode_max_tokens": true}')
    with pytest.raises(UserError, match="pooling is 'max_tokens'"):
        encoder_of(tmp_path)


@pytest.mark.slow
def test_real_minilm():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    expected = SentenceTransformer(str(Checkpoint.find(name).folder), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(encoder_of(name).embed(TEXTS), expected, atol=1e-5)


@pytest.mark.slow
def test_real_roberta_saved_as_simcse_is(tmp_path):
    """SimCSE is roberta-base with a pooler, in a PyTorch file, with vocab.json and merges.txt."""
    original = Checkpoint.find("FacebookAI/roberta-base").folder
    torch.manual_seed(0)
    theirs = transformers.RobertaModel.from_pretrained(original).eval()
    torch.save(theirs.state_dict(), tmp_path / "pytorch_model.bin")
    for file in ("config.json", "vocab.json", "merges.txt"):
        shutil.copy(original / file, tmp_path)
    inputs = transformers.AutoTokenizer.from_pretrained(original)(
        TEXTS, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = theirs(**inputs).pooler_output
    np.testing.assert_allclose(encoder_of(tmp_path).embed(TEXTS), expected, atol=1e-5)
