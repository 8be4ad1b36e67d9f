import re
import shutil

import numpy as np
import pytest
import torch
import transformers
from etils import epath

from common.base.config import load_config
from common.bundled import resolve
from common.data.features import Collator
from common.inference.generation import generate_tokens
from common.nn.decoding import Decoding
from common.text.story import Story
from common.weights.gpt2 import gpt2_for_transformers
from etrica_jax.export import export
from etrica_jax.task import TASK
from etrica_jax.writer import StoryWriter
from tests.support import batch_of, gradient_of, scramble

STORIES = [
    (("Tom lost his dog.", "He looked all day.", "It came home."), ["looked", "came home"]),
    (("It rained for a very long time that week.", "Ann stayed in."), ["stayed in"]),
    (("We ran.", "I fell and hurt my knee badly."), ["fell"]),
]
REAL = pytest.param("distilbert/distilgpt2", marks=pytest.mark.slow)


@pytest.fixture(scope="module", params=["random", REAL])
def both(request, tmp_path_factory):
    """Our writer, and the same checkpoint in `transformers` with our rows for the added tokens.

    That one is in float64, as GPT-2's activations in the thousands leave float32 few digits.
    """
    name = request.param
    if name == "random":
        name = str(shutil.copytree(resolve("@tiny-gpt2"), tmp_path_factory.mktemp("a") / "gpt2"))
        config = transformers.GPT2Config.from_pretrained(name)
        scramble(transformers.GPT2LMHeadModel(config)).save_pretrained(name)
    config = load_config("configs/roc.py:gpt2", {"model.pretrained": name, "model.dropout": 0.0})
    model, codec = TASK.build(config)
    params = model.initial_params(config, None)
    theirs = transformers.GPT2LMHeadModel.from_pretrained(name).double().eval()
    known, size = theirs.config.vocab_size, model.vocab_size
    theirs.resize_token_embeddings(size, mean_resizing=False)
    added = torch.tensor(params["vocabulary"]["embedding"][known:size])
    theirs.transformer.wte.weight.data[known:] = added
    return StoryWriter("gpt2", model, params, codec, Decoding(12), {}), theirs


def examples_of(writer):
    return [writer.codec.encode(Story(sentences, "test"), plan) for sentences, plan in STORIES]


def prompt_of(example):
    return torch.tensor([[*example["context"], *example["events"], example["target"][0]]]).long()


def test_a_story_is_one_sequence(both):
    example, spell = examples_of(both[0])[2], both[0].codec.tokenizer.spell
    assert spell([*example["context"], *example["events"], *example["target"]]) == (
        " we ran .[EVENT_s] fell[EVENT_e] i fell and hurt my knee badly .<sen><|endoftext|>"
    )


@pytest.mark.parametrize(("rows", "slots"), [(3, 1), (1, 4)])
def test_logits_loss_and_gradients_are_those_of_transformers(both, rows, slots):
    (writer, theirs), logits, labels = both, [], []
    examples, model = examples_of(writer), writer.model
    theirs.zero_grad()
    for example in examples:
        story = torch.tensor(example["target"][1:]).long()
        whole = torch.hstack([prompt_of(example), story[None, :-1]])
        logits.append(theirs(whole).logits[0, -len(story) :])
        labels.append(story)
    loss = torch.nn.functional.cross_entropy(torch.vstack(logits), torch.hstack(labels))
    loss.backward()

    batch = batch_of(Collator(model, writer.codec.special), examples, rows, slots)
    tokens = batch["target"].tokens
    ours = np.asarray(model.apply({"params": writer.params}, batch["inputs"], tokens))
    found = {
        tuple(batch["target"].labels[row, own]): ours[row, own, : model.vocab_size]
        for row, segments in enumerate(tokens.segments)
        for own in (segments == story for story in set(segments) - {0})
    }
    for story, expected in zip(labels, logits, strict=True):
        np.testing.assert_allclose(found[tuple(story.tolist())], expected.detach(), 1e-5, 1e-4)
    grads, terms = gradient_of(model, writer.params, batch)
    assert terms["lm"].mean == pytest.approx(loss.item(), rel=1e-5)
    _, tensors = gpt2_for_transformers(model.config.decoder, model.vocab_size, grads)
    for name, parameter in theirs.named_parameters():
        np.testing.assert_allclose(tensors[name], parameter.grad, 1e-3, 1e-4, err_msg=name)


@pytest.mark.parametrize("beams", [1, 3])
def test_greedy_and_beam_text_is_that_of_transformers(both, beams):
    (writer, theirs), end = both, both[0].codec.special.end
    examples, decoding = examples_of(writer), Decoding(12, num_beams=beams)
    ours = generate_tokens(writer.collator, writer.params, examples, decoding, 0, 8)
    for own, prompt in zip(ours, map(prompt_of, examples), strict=True):
        options = dict(max_new_tokens=12, num_beams=beams, eos_token_id=end, pad_token_id=end)
        expected = theirs.generate(prompt, do_sample=False, **options)[0, prompt.shape[1] :]
        assert own[: len(expected)].tolist() == expected.tolist()


def test_beams_after_a_prefix_are_those_of_transformers(both):
    (writer, theirs), special = both, both[0].codec.special
    example, ids = examples_of(writer)[0], writer.codec.encode_prefix("He ran. Then he")
    assert ids.count(special.separators[0]) == 1
    settings = {"max_new_tokens": 6, "min_new_tokens": 3, "num_beams": 3}
    arguments = writer.collator, writer.params, [example], Decoding(**settings), 0, 8
    ours = generate_tokens(*arguments, prefix=ids, sequences=2)
    prompt, marks = prompt_of(example), {"eos_token_id": special.end, "pad_token_id": special.pad}
    given = torch.hstack([prompt, torch.tensor([ids])])
    expected = theirs.generate(given, num_return_sequences=2, **settings, **marks)
    expected = expected[:, prompt.shape[1] :]
    assert ours[:, : expected.shape[1]].tolist() == expected.tolist()


def test_the_exported_cards_example_writes_what_we_write(both, tmp_path, capsys):
    writer = both[0]
    writer.save(epath.Path(tmp_path / "ours"))
    folder = export(tmp_path / "ours", tmp_path / "theirs")
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (tmp_path / "theirs/README.md").read_text())
    capsys.readouterr()
    exec(code.replace("FOLDER_OR_HUB_NAME", folder), {})
    written = capsys.readouterr().out.split()
    assert (
        written
        == writer.generate("Tom lost his dog.", "searched park | found dog", raw=True).split()
    )
    assert written
