"""The Python API on lists gives what the commands give. The released models lack new settings."""

import functools
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import etrica_jax.evaluate
import etrica_jax.generate
import shgn_jax.evaluate
import shgn_jax.generate
from benchmarks.commands import watch_compilations
from common.base.errors import UserError
from common.bundled import resolve
from common.scoring.output import words
from common.scoring.report.runs import read_runs
from common.scoring.report.systems import group_seeds
from common.text.readers import read_stories
from common.training.run_folder import RunFolder
from common.weights.card import with_scores, with_settings

RELEASED = Path(__file__).parents[2] / "release/v1"
PACKAGES = {"etrica": etrica_jax, "shgn": shgn_jax}
STORIES = [story.sentences for story in read_stories(resolve("@sample/val.tsv"))[:2]]
BOTH = pytest.mark.parametrize("kind", PACKAGES)


@functools.cache
def writer_of(kind):
    return PACKAGES[kind].load(RELEASED / f"{kind}-model")


def parts(kind):
    """Returns the contexts, and the texts that follow them."""
    cut = 1 if kind == "etrica" else 4
    return [" ".join(x[:cut]) for x in STORIES], [" ".join(x[cut:]) for x in STORIES]


def stories_file(write):
    return write("stories.jsonl", "\n".join(json.dumps({"sentences": x}) for x in STORIES))


@BOTH
def test_lists_give_the_texts_and_the_perplexity_of_evaluate(kind, write, tmp_path):
    writer, (contexts, texts) = writer_of(kind), parts(kind)
    options = {"prefix": "Then Bob", "min_new_tokens": 2, "top_k": 5, "seed": 3}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    flags += [f"--model={RELEASED}/{kind}-model", f"--data={stories_file(write)}"]
    flags += [f"--output={tmp_path}/scores.json", f"--save-predictions={tmp_path}/raw.txt"]
    PACKAGES[kind].evaluate.main(flags)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["decoding"].items() >= options.items()
    card = with_scores("<!-- scores --><!-- end of scores -->", [scores])
    assert all(x in card for x in ("`top_k=5`", "`min_new_tokens=2`", "Then Bob"))

    events = {}
    if kind == "etrica":
        events["events"] = etrica_jax.generate.plans_of(read_stories(stories_file(write)))
    raw = writer.generate_many(contexts, **events, **options, raw=True)
    assert raw == (tmp_path / "raw.txt").read_text().splitlines()

    found = writer.log_likelihoods(contexts, texts)
    in_corpus_form = list(map(writer.codec.form.to_corpus, texts))
    count = sum(len(words(text)) + 1 for text in in_corpus_form)
    assert math.exp(-sum(found) / count) == pytest.approx(scores["ppl_per_word"], rel=1e-5)
    assert writer.log_likelihoods(contexts, in_corpus_form, **events) == pytest.approx(found)


def test_planned_stories_are_the_commands_and_each_sample_is_another(write, capsys):
    writer, contexts = writer_of("etrica"), parts("etrica")[0]
    file = write("first.jsonl", "\n".join(json.dumps({"sentences": [x]}) for x in contexts))
    flags = "--prefix=Ann ran. Bob", "--min-new-tokens=9", "--top-k=5", "--seed=3", "--sentences=2"
    etrica_jax.generate.main([f"--model={RELEASED}/etrica-model", f"--input={file}", *flags])
    options = {"prefix": "Ann ran. Bob", "min_new_tokens": 9, "top_k": 5, "seed": 3, "sentences": 2}
    lines = capsys.readouterr().out.splitlines()
    assert writer.generate_many(iter(contexts), **options) == lines
    assert all(line.startswith("Ann ran. Bob") for line in lines)
    (both,) = writer.generate_many(contexts[:1], num_return_sequences=2, **options)
    assert both[0] == lines[0] != both[1]

    other = options | {"prefix": "It was a very long day", "min_new_tokens": 4}
    ((compiles, _),) = watch_compilations([lambda: writer.generate_many(contexts, **other)])
    assert not compiles
    with pytest.raises(UserError, match="prefix has 3 sentences"):
        writer.generate_many(contexts, **options | {"prefix": "He ran. He fell. He"})
    with pytest.raises(UserError, match="after the prefix's"):
        writer.generate_many(contexts, prefix="He ran " * 900)


@pytest.mark.slow
def test_sequences_go_with_beams_candidates_and_any_batch_size():
    writer, contexts = writer_of("shgn"), parts("shgn")[0]
    for options in ({}, {"candidates": 2}):
        found = writer.generate_many(contexts, num_return_sequences=3, **options)
        assert [own[0] for own in found] == writer.generate_many(contexts, **options)
        assert [len(set(own)) for own in found] == [3, 3]
    fewer = writer.generate_many(contexts, num_return_sequences=2, candidates=2, batch_size=2)
    assert fewer == [own[:2] for own in found]


@BOTH
def test_empty_lists_and_wrong_ones(kind):
    writer, score = writer_of(kind), PACKAGES[kind].evaluate.score
    assert writer.generate_many([]) == writer.log_likelihoods([], []) == []
    one, events = ["Tom ran."], {"events": [["fell"]]} if kind == "etrica" else {}
    many = functools.partial(writer.generate_many, one, **events)
    for message, call in {
        "contexts is one string": lambda: writer.generate_many("Tom ran."),
        "contexts must be a list, not set": lambda: writer.generate_many({"Tom ran."}),
        r"contexts\[1\] must be a string, not float": lambda: writer.generate_many(
            [*one, math.nan]
        ),
        r"contexts\[0\] is empty": lambda: writer.generate_many([" "]),
        "texts has 2 items but contexts has 1": lambda: writer.log_likelihoods(one, one * 2),
        "goes with generate_many": lambda: writer.generate(one[0], num_return_sequences=2),
        "greedy": lambda: many(num_return_sequences=2, do_sample=False, num_beams=1),
        "above num_beams": lambda: many(num_return_sequences=3, num_beams=2),
        "whole number": lambda: many(num_return_sequences=0),
        "references is one string": lambda: score(["a"], "a"),
        r"references\[0\] is empty": lambda: score(one, [""]),
        r"references\[0\] must be a string": lambda: score(one, [one]),
        "against has 2 items": lambda: score(one, one, against=one * 2),
        "unknown options: top_p": lambda: score(one, one, top_p=0.5),
        "no predictions": lambda: score([], []),
    }.items():
        with pytest.raises(UserError, match=message):
            call()


@BOTH
def test_score_returns_what_the_command_prints(kind, write, capsys):
    contexts, references = parts(kind)
    lists = {"predictions": ["", "He  went home."], "references": references, "contexts": contexts}
    lists["against"] = references[::-1]
    if kind == "etrica":
        lists["events"] = ["ran | fell", "went home"]
    flags = [f"--{name}={write(name, chr(10).join(texts))}" for name, texts in lists.items()]
    PACKAGES[kind].evaluate.main([*flags, "--baselines", "--metrics=cider"])
    printed = json.loads(capsys.readouterr().out)
    assert PACKAGES[kind].evaluate.score(**lists, baselines=True, metrics=["cider"]) == printed


def test_score_needs_no_jax():
    script = "import sys; sys.modules['jax'] = None; from shgn_jax.evaluate import score; "
    script += "print(score(['He ran.'], ['He ran.'])['rouge1'])"
    assert float(subprocess.check_output([sys.executable, "-c", script])) == 100


def test_scores_without_the_new_settings_are_seeds_of_the_same_system(write):
    old = json.loads((RELEASED / "etrica-scores.json").read_text())
    unset, files = (
        {"top_k": 0, "min_new_tokens": 0, "prefix": ""},
        [write("a.json", json.dumps(old))],
    )
    for name, changes in {"b.json": {"seed": 1}, "c.json": {"seed": 2, "top_k": 5}}.items():
        files.append(write(name, json.dumps(old | {"decoding": old["decoding"] | unset | changes})))
    systems = group_seeds(read_runs(list(map(str, files)))[0])
    assert [len(system.runs) for system in systems] == [2, 1]


def test_an_earlier_run_takes_a_new_setting(tmp_path):
    run = shutil.copytree(RELEASED / "etrica-run", tmp_path / "run")
    earlier = json.loads((run / "config.json").read_text())
    RunFolder(run)._take_decoding(earlier, earlier["decoding"] | {"top_k": 5})
    assert json.loads((run / "config.json").read_text())["decoding"]["top_k"] == 5


def test_an_earlier_card_gains_the_new_settings():
    card = with_settings("decoding.top_p = 1\nseed = 0\n", {"decoding": {"top_k": 5, "top_p": 0.5}})
    assert card == "decoding.top_p = 0.5\ndecoding.top_k = 5\nseed = 0\n"
