import json
import shutil

import pytest

import etrica_jax
from common.bundled import resolve
from common.errors import UserError
from common.text.readers import read_stories
from etrica_jax import evaluate, generate
from etrica_jax.extraction import plans_of


@pytest.fixture(scope="module")
def writer(etrica_run):
    return etrica_jax.load(etrica_run)


def test_67_inputs_give_67_outputs_whatever_the_batch(writer):
    stories = read_stories(resolve("@sample/train.tsv"))[:67]
    plans = plans_of(stories)
    texts = writer.write(stories, plans, batch_size=16)
    assert len(set(texts)) == len(texts) == 67
    assert writer.write(stories[:9], plans[:9], batch_size=4) == texts[:9]
    assert not set(writer.write(stories, plans, batch_size=16, seed=1)) & set(texts)


def test_cut_off_text_is_reported(writer, caplog):
    writer.generate("Tom lost his dog.", "ran", max_new_tokens=1, do_sample=False)
    assert "1 of 1 texts were cut off at max_new_tokens, 1" in caplog.text


def test_the_command_and_the_function_agree(writer, etrica_run, capsys):
    context, events = "Tom lost his dog.", "missed dog | heard bark"
    generate.main(
        [f"--model={etrica_run}/model", "--context", context, "--events", events, "--seed=3"]
    )
    assert capsys.readouterr().out == writer.generate(context, events.split(" | "), seed=3) + "\n"


def test_scoring_the_raw_file_equals_evaluating_the_model(writer, etrica_run, write, tmp_path):
    val, raw = resolve("@sample/val.tsv"), tmp_path / "raw.txt"
    references = write("ref.txt", "\n".join(map(writer.codec.reference, read_stories(val))))
    generate.main([f"--model={etrica_run}", f"--input={val}", "--raw", f"--output={raw}"])
    evaluate.main([f"--predictions={raw}", f"--references={references}", f"--output={tmp_path}/a"])
    evaluate.main([f"--model={etrica_run}", f"--data={val}", f"--output={tmp_path}/b"])
    of_file, of_model = (json.loads((tmp_path / name).read_text()) for name in "ab")
    assert of_file["count"] == 16 and of_file["rouge1"] > 0
    assert of_file.pop("intervals").items() <= of_model["intervals"].items()
    assert of_file.items() <= of_model.items()
    # The export is the best checkpoint, and perplexity does not depend on the batch size.
    logged = json.loads((etrica_run / "metrics.jsonl").read_text().splitlines()[-1])
    assert of_model["ppl"] == pytest.approx(logged["val_ppl"], rel=1e-5)


@pytest.mark.parametrize(
    ("context", "events", "options", "message"),
    [
        (" ", "ran", {}, "the context is empty"),
        ("A.", "ran || fell", {}, "one of the events is empty"),
        ("A.", [], {}, "has no events"),
        ("word " * 600, "ran", {}, "but the model reads 512"),
        ("A.", "ran", {"max_new_tokens": 600}, "max_new_tokens is more than"),
        ("A.", ["a"] * 30, {"one_sentence_per_event": True}, "need max_new_tokens of 60"),
        ("A.", "ran", {"seed": -1}, "seed is -1"),
    ],
)
def test_bad_input_is_named(writer, context, events, options, message):
    with pytest.raises(UserError, match=message):
        writer.generate(context, events, **options)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], r"model\.safetensors: damaged"),
        ("tokenizer.json", lambda data: data[:99], r"tokenizer\.json: damaged"),
        ("model.json", lambda data: data.replace(b'version": 1', b'version": 2'), "version 2"),
        ("model.json", lambda data: data.replace(b'"etrica"', b'"shgn"'), "kind shgn, not etrica"),
        ("model.json", lambda data: data.replace(b"1004", b"1001"), "past the vocabulary of 1001"),
        (
            "model.json",
            lambda data: data.replace(b'"fusion"', b'"fuzion"'),
            r"model\.json: damaged",
        ),
    ],
)
def test_a_damaged_model_is_named(etrica_run, tmp_path, name, damage, message):
    file = shutil.copytree(etrica_run / "model", tmp_path / "copy") / name
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match=message):
        etrica_jax.load(file.parent)
