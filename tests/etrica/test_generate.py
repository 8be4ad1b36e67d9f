import html
import json
import logging
import re
import shutil
from dataclasses import replace

import pytest

import etrica_jax
from common.base.errors import UserError
from common.bundled import resolve
from common.scoring.report import command as report
from common.scoring.score_files import read_scores
from common.text.readers import read_stories
from etrica_jax import evaluate, generate
from etrica_jax.data.codec import StoryCodec
from etrica_jax.planning.event_graph import EventGraph
from etrica_jax.planning.extraction import chains_of, plans_of
from etrica_jax.planning.planner import Planner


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


def test_a_story_from_one_sentence_follows_the_plan_that_is_shown(
    writer, etrica_run, capsys, caplog
):
    caplog.set_level(logging.INFO)
    command = [f"--model={etrica_run}", "--context=Tom lost his dog.", "--seed=3"]
    generate.main(command)
    (shown,) = re.findall(r"Plan for the input: (.*)", caplog.text)
    assert shown.split(" | ") == writer.plan("Tom lost his dog.", seed=3)
    assert shown.count("|") == 3
    generate.main([*command, f"--events={shown}"])
    planned, given = capsys.readouterr().out.splitlines()
    assert planned == given == writer.generate("Tom lost his dog.", seed=3)


def test_the_plan_and_the_story_show_one_name_for_a_mask(writer, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(Planner, "walk", lambda *_, **__: ["met [FEMALE]", "thanked [MALE]"])
    monkeypatch.setattr(StoryCodec, "decode", lambda *_: "[FEMALE] found [MALE] 's dog .")
    names = set()
    for seed in range(4):
        story = writer.generate("Tom lost his dog.", seed=seed)
        name = re.fullmatch(r"(\w+) found Tom's dog.", story)[1]
        assert caplog.text.count(f"Plan for the input: met {name} | thanked Tom")
        assert writer.plan("Tom lost his dog.", seed=seed) == [f"met {name}", "thanked Tom"]
        names.add(name)
    assert len(names) > 1
    assert writer.plan("Tom lost his dog.", raw=True) == ["met [FEMALE]", "thanked [MALE]"]


@pytest.mark.parametrize("sentences", [1, 30])
def test_sentences_sets_the_length(writer, monkeypatch, sentences):
    monkeypatch.setattr(StoryCodec, "decode", lambda _, ids: " ".join(map(str, ids)))
    ids = writer.generate("Tom lost his dog.", sentences=sentences, raw=True).split()
    assert ids.count(str(writer.codec.tokenizer.id_of("<sen>"))) == sentences
    plan = writer.plan("Tom lost his dog.", sentences)
    assert len(plan) == sentences
    again = writer.generate("Tom lost his dog.", plan, one_sentence_per_event=True, raw=True)
    assert again.split() == ids


def test_a_file_mixes_given_extracted_and_planned_events(etrica_run, write, capsys, caplog):
    caplog.set_level(logging.INFO)
    stories = [{"context": "A cat sat.", "events": ["ran"]}, {"text": "A dog sat. It ran."}]
    file = write("in.jsonl", "\n".join(map(json.dumps, [*stories, {"text": "A cow sat."}])))
    generate.main([f"--model={etrica_run}", f"--input={file}"])
    assert len(capsys.readouterr().out.splitlines()) == 3
    assert re.findall(r"Plan for (\S+): ", caplog.text) == [f"{file}:3"]


def test_the_graph_holds_the_training_split_alone(writer):
    chains = chains_of(read_stories(resolve("@sample/train.tsv")))
    graph = EventGraph.from_json(writer.codec.event_graph.read_text())
    expected = [list(map(writer.codec.form.to_corpus, chain)) for chain in chains]
    assert [[graph.events[event] for event in path] for path in graph.paths] == expected


def test_evaluate_takes_three_kinds_of_events(writer, etrica_run, tmp_path):
    plans, scores, run = {}, {}, tmp_path / "run"
    shutil.copytree(etrica_run, run, ignore=shutil.ignore_patterns("scores", "checkpoints"))
    for kind in ("reference", "shuffled", "planned"):
        output = tmp_path / f"{kind}.json"
        evaluate.main([f"--model={run}", f"--events={kind}", f"--output={output}"])
        scores[kind], scored = read_scores(output)
        plans[kind] = [list(own.events) for own in scored.outputs]
        assert scores[kind]["decoding"]["events"] == kind
    for true, shuffled in zip(plans["reference"], plans["shuffled"], strict=True):
        assert true != shuffled and sorted(true) == sorted(shuffled)
    first = read_stories(resolve("@sample/test.tsv"))[0].sentences[0]
    assert plans["planned"][0] == writer.plan(first, raw=True)
    assert "trigger_ppl" in scores["planned"].keys() - scores["reference"].keys()
    report.main([str(run), f"--output={tmp_path}/page.html", "--samples=1"])
    shown = re.findall(
        r"(Its e|E)vents: (.*?)<", html.unescape((tmp_path / "page.html").read_text())
    )
    assert shown[0] == ("E", " → ".join(plans["reference"][0]))
    assert {x for _, x in shown[1:]} == {" → ".join(plans[x][0]) for x in ("shuffled", "planned")}
    with pytest.raises(UserError, match="must be one of reference, planned, shuffled"):
        evaluate.main([f"--model={etrica_run}", "--events=plans.txt"])


def test_candidates_keep_one_text_a_story_whatever_the_batch(writer):
    stories = read_stories(resolve("@sample/val.tsv"))[:7]
    plans = plans_of(stories)
    texts = writer.write(stories, plans, candidates=3, batch_size=12)
    assert writer.write(stories, plans, candidates=3, batch_size=1) == texts
    kept_first = sum(map(str.__eq__, texts, writer.write(stories, plans)))
    assert 0 < kept_first < 7


@pytest.mark.parametrize(("inputs", "expected"), [("separate", "fell"), ("context", "ran")])
def test_candidates_are_ranked_by_the_events_that_the_model_reads(
    writer, monkeypatch, inputs, expected
):
    texts = [f"he went out and {word} ." for word in ("ran", "fell")]
    (drawn,) = writer.codec.words([texts])

    def generate_tokens(*arguments, **_):
        return [drawn[arguments[-1](0, drawn)]]

    monkeypatch.setattr("etrica_jax.writer.generate_tokens", generate_tokens)
    model = writer.model.clone(config=replace(writer.model.config, inputs=inputs))
    assert expected in replace(writer, model=model).generate("Tom woke.", "fell", candidates=2)


def test_scoring_the_raw_file_equals_evaluating_the_model(writer, etrica_run, write, tmp_path):
    val, raw = resolve("@sample/val.tsv"), tmp_path / "raw.txt"
    rests = (map(writer.codec.form.to_corpus, story.sentences[1:]) for story in read_stories(val))
    references = write("ref.txt", "\n".join(map(" ".join, rests)))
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
        ("A.", "ran", {"max_new_tokens": 600}, "512 positions allow at most 510"),
        ("A.", ["a"] * 30, {"one_sentence_per_event": True, "max_new_tokens": 59}, "of 60"),
        ("A.", "ran", {"seed": -1}, "seed is -1"),
        ("A.", None, {"seed": -1}, "seed is -1"),
        ("A.", None, {"sentences": 0}, "sentences is 0"),
        ("A.", None, {"sentences": 10**9}, "must be from 1 to 128"),
        ("A.", "ran | fell", {"sentences": 1}, "has its events already, as a plan is to have 1"),
        ("A.", None, {"planner": "model"}, "has not learned to plan"),
        ("A.", None, {"planner": "oracle"}, "must be one of graph, model"),
    ],
)
def test_bad_input_is_named(writer, context, events, options, message):
    with pytest.raises(UserError, match=message):
        writer.generate(context, events, **options)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-9], r"model\.safetensors: damaged"),
        ("event_graph.json", lambda data: data[:-9], r"event_graph\.json: damaged"),
        ("event_graph.json", lambda data: data.replace(b"[[0,", b"[[9999,"), "json: damaged"),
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
    settings = json.loads((file.parent / "model.json").read_text())
    del settings["checksums"]  # As in a released model, where only reading finds the damage.
    (file.parent / "model.json").write_text(json.dumps(settings))
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match=message):
        etrica_jax.load(file.parent).plan("Tom ran.")
