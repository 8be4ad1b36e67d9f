"""The `export` commands, against `transformers` in PyTorch."""

import re

import jax
import numpy as np
import pytest
import torch
from etils import epath

import etrica_jax.export
import etrica_jax.task
import shgn_jax.export
import shgn_jax.task
from common.base.config import load_config
from common.base.errors import UserError
from common.nn.decoding import Decoding
from common.text.story import Story
from common.weights.card import make_card
from tests.support import batch_of, random_params

STORY = "Tom lost his dog.", "He looked all day.", "He heard a bark.", "He ran out.", "It was Rex."


@pytest.mark.parametrize(
    ("package", "name", "decoding"),
    [
        (etrica_jax, "roc", Decoding(12, do_sample=True, top_k=1)),  # Which leaves no choice.
        (shgn_jax, "shgn_roc", Decoding(12, num_beams=3, min_new_tokens=5)),
    ],
)
def test_the_cards_example_gives_our_logits_and_text(package, name, decoding, tmp_path, capsys):
    config, ours = load_config(f"configs/{name}.py:tiny,bart"), epath.Path(tmp_path / "ours")
    task = package.task.TASK
    model, codec, dataset = prepared = task.prepare(config)
    params, record = random_params(model), dataset.record
    task.writer(config.model.architecture, model, params, codec, decoding, record).save(ours)
    (ours / "README.md").write_text(make_card(task.introduction, config.to_dict(), record, None))
    package.export.main([f"--model={ours}", f"--output={tmp_path}/theirs"])
    assert capsys.readouterr().out == f"{tmp_path}/theirs\n"

    card = (tmp_path / "theirs/README.md").read_text()
    assert "train.steps = 20" in card and "_jax.load" not in card
    (example,) = re.findall(r"(?s)```python\n(.*?)```", card)
    exec(example.replace("FOLDER_OR_HUB_NAME", f"{tmp_path}/theirs"), theirs := {})

    least = theirs["model"].generation_config.min_new_tokens
    assert least == (6 if decoding.min_new_tokens else None)  # With the forced <s>.

    writer, story, plan = package.load(ours), Story(STORY, "test"), ["searched park", "found dog"]
    if package is etrica_jax:
        encoded, text = writer.codec.encode(story, plan), writer.generate(STORY[0], plan, raw=True)
        source = [*encoded["context"], *encoded["events"]]
    else:
        (encoded,), text = writer.encode([story]).examples, writer.generate(STORY[:-1], raw=True)
        source = encoded["context"].tolist()
    assert theirs["inputs"]["input_ids"].tolist() == [source]
    assert capsys.readouterr().out.split() == text.split() != []

    batch, target = (
        batch_of(prepared.collator(model), [encoded], 1, 1),
        encoded["target"][None, :-1],
    )
    logits = jax.jit(writer.model.apply)(
        {"params": writer.params}, batch["inputs"], batch["target"].tokens
    )
    with torch.no_grad():
        expected = theirs["model"](
            **theirs["inputs"], decoder_input_ids=torch.tensor(target)
        ).logits
    _, length, size = expected.shape
    np.testing.assert_allclose(logits[:, :length, :size], expected, rtol=0, atol=1e-5)

    with pytest.raises(UserError, match="exists already"):
        package.export.export(ours, ours)


def test_other_variants_are_refused(etrica_run, shgn_run, tmp_path):
    for package, run in ((etrica_jax, etrica_run), (shgn_jax, shgn_run)):
        with pytest.raises(UserError, match="only plain BART and GPT-2"):
            package.export.export(run, tmp_path / "theirs")
    assert not (tmp_path / "theirs").exists()
