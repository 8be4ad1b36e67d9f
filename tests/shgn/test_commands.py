import json
import shutil

import numpy as np
import pytest

import shgn_jax
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.inference.likelihood import scoring_batches, story_losses
from common.text.forms import TextForm
from common.text.readers import read_stories
from common.training.validation import validate
from shgn_jax import evaluate, generate
from shgn_jax.data.features import TEXTS
from shgn_jax.task import TASK
from shgn_jax.train import train
from tests.support import journal

CONTEXT = "Tom baked a cake. The oven was hot. He forgot the timer. Smoke filled the kitchen."
VAL = resolve("@sample/val.tsv")


@pytest.fixture(scope="module")
def writer(shgn_run):
    return shgn_jax.load(shgn_run)


def test_a_run_learns(shgn_run):
    first, second = (line for line in journal(shgn_run) if "val_loss" in line)
    assert second["val_ppl"] < first["val_ppl"] < 1000


def test_a_new_story_is_read_as_the_training_stories_were(writer):
    dataset = TASK.prepare(load_config("configs/shgn_roc.py:tiny")).dataset
    texts, table = json.loads(dataset.file(TEXTS).read_text()), dataset.table
    assert len(texts) == len(set(texts)) == len(table)
    examples, own_table, _ = writer.encode(read_stories(VAL))
    for index, example in enumerate(examples):
        stored = dataset.split("val")[index]
        for name in ("target", "edges", "senders", "receivers", "clues"):
            np.testing.assert_array_equal(example[name], stored[name])
        for kind in ("sentence", "word", "knowledge"):
            np.testing.assert_allclose(own_table[example[kind]], table[stored[kind]], atol=1e-6)


@pytest.mark.parametrize(
    "variant",
    [pytest.param(x, marks=pytest.mark.slow) for x in ("sbert", "lstm,shuffled_knowledge,hybrid")]
    + ["bart"],
)
def test_an_export_needs_neither_data_nor_cache(variant, tmp_path, monkeypatch):
    data = shutil.copytree(resolve("@sample"), tmp_path / "data")
    settings = {"data.path": str(data), "data.conceptnet": f"{data}/triples.tsv", "train.steps": 2}
    settings |= {"model.graph_form": "pyg", "model.aligned_start": True}
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "cache"))
    model = train(load_config(f"configs/shgn_roc.py:tiny,{variant}", settings), tmp_path / "run")
    logged, moved = journal(tmp_path / "run")[-1], shutil.move(model, tmp_path / "moved")
    for folder in ("data", "cache", "run"):
        shutil.rmtree(tmp_path / folder)
    scores = evaluate.evaluate(moved, "val", data="@sample")
    assert scores["count"] == 16
    assert scores["ppl"] == pytest.approx(logged["val_ppl"], rel=1e-5)


def test_scoring_the_raw_file_equals_evaluating_the_model(shgn_run, write, tmp_path):
    raw, sample = tmp_path / "raw.txt", ["--top-p=0.9", "--batch-size=16"]
    endings = (TextForm("lower").to_corpus(story.sentences[-1]) for story in read_stories(VAL))
    references = write("ref.txt", "\n".join(endings))
    generate.main(
        [
            f"--model={shgn_run}",
            f"--input={VAL}",
            "--drop-ending",
            "--raw",
            f"--output={raw}",
            *sample,
        ]
    )
    evaluate.main([f"--predictions={raw}", f"--references={references}", f"--output={tmp_path}/a"])
    evaluate.main(
        [f"--model={shgn_run}", "--split=val", "--swap-contexts", f"--output={tmp_path}/b", *sample]
    )
    of_file, of_model = (json.loads((tmp_path / name).read_text()) for name in "ab")
    assert of_file.pop("intervals").items() <= of_model["intervals"].items()
    assert of_file["rouge1"] > 0 and of_file.items() <= of_model.items()
    assert of_model["ppl_swapped"] != of_model["ppl"]
    assert of_model["clue_accuracy"] == pytest.approx(
        100 * journal(shgn_run)[-1]["val_clue_accuracy"]
    )


def test_candidates_turn_beams_into_samples(writer):
    stories = read_stories(VAL)
    single, best = writer.write(stories, do_sample=True), writer.write(stories, candidates=3)
    assert 0 < sum(map(str.__eq__, single, best)) < len(stories) == len(best)


def test_any_missing_or_cut_off_file_of_a_model_is_named(shgn_run, tmp_path):
    model = shutil.copytree(shgn_run / "model", tmp_path / "model")
    files = [path for path in model.rglob("*") if path.is_file() and path.name != "README.md"]
    assert len(files) == 11
    for file in files:
        data = file.read_bytes()
        file.write_bytes(data[: len(data) // 2])
        with pytest.raises(UserError, match=file.name):
            shgn_jax.load(model)
        file.unlink()
        with pytest.raises(UserError, match=f"{file.name}|{file.parent.name}: holds no"):
            shgn_jax.load(model)
        file.write_bytes(data)


def test_an_unusual_number_of_sentences_gives_a_warning(writer, caplog):
    writer.generate(CONTEXT)
    assert "seen in training" not in caplog.text
    writer.generate("It was not.")
    assert "from the 4 sentences seen in training: the context has 1" in caplog.text
    with pytest.raises(UserError, match="the context is empty"):
        writer.generate(" ")


def test_explain(shgn_run, writer, capsys):
    generate.main([f"--model={shgn_run}", "--context", CONTEXT, "--explain"])
    record = json.loads(capsys.readouterr().out)
    (graph,) = writer.codec.graph_reader.builder.build(
        [[s + "." for s in CONTEXT[:-1].split(". ")]]
    )
    assert record["ending"] == writer.generate(CONTEXT)
    assert record["sentiment"] in ("negative", "neutral", "positive")
    assert set(record["clue_words"]) <= set(graph.words)
    assert record["concepts"] and set(record["concepts"]) <= set(graph.concepts)
    # So little training leaves attention nearly even over the story's nodes.
    even = 1 / graph.to_jraph().n_node[0]
    assert list(record["concepts"].values()) == pytest.approx(
        [even] * len(record["concepts"]), rel=0.3
    )


def test_each_storys_loss_is_its_own(writer):
    encoding = writer.encode(read_stories(VAL)[:7])
    collator, examples = writer.collator(encoding), encoding.examples
    losses = story_losses(collator, writer.params, examples, batch_size=24).words
    for index in (0, 6):
        batches = scoring_batches(collator, [examples[index]], 1)
        alone = validate(writer.model, writer.params, batches)["words"]
        assert np.divide(*losses[index]) == pytest.approx(alone, rel=1e-5)


def test_cloze_prefers_the_likelier_ending(shgn_run, write):
    header = "InputSentence1,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
    rows = [f"Tom ran.,The the.,Qz xj#,{answer}\n" for answer in (1, 1, 1, 2)]
    scores = evaluate.cloze(shgn_run, write("cloze.csv", header + "".join(rows)))
    assert (scores["count"], scores["cloze_accuracy"]) == (4, 75.0)
    with pytest.raises(UserError, match=r"val\.tsv:1: not a Story Cloze item"):
        evaluate.cloze(shgn_run, VAL)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--predictions=a --references=b --num-beams=3", "--num-beams goes with --model"),
        ("--predictions=a --references=b --split=val", "--split goes with --model"),
        ("--predictions=a --references=b --cloze=c", "--cloze goes with --model"),
        ("--model=a --contexts=b", "--contexts goes with --predictions"),
        ("--model=a --cloze=b --greedy", "--greedy does not go with --cloze"),
    ],
)
def test_a_flag_without_effect_is_refused(flags, message):
    with pytest.raises(UserError, match=message):
        evaluate.main(flags.split())


def test_a_wrong_output_is_found_before_any_writing(shgn_run, tmp_path, monkeypatch):
    monkeypatch.delattr("shgn_jax.writer.generate_tokens")
    with pytest.raises(UserError, match="not a file in an existing folder"):
        evaluate.evaluate(shgn_run, data=VAL, output=tmp_path / "missing/scores.json")


def test_a_context_that_has_lost_its_capitals_is_named(writer, caplog):
    writer.generate(CONTEXT)
    assert "no capitals" not in caplog.text
    writer.generate(CONTEXT.lower())
    assert "1 of 1 contexts have no capitals" in caplog.text
