import json
import logging

import pytest

from common.base.errors import UserError
from common.scoring.output import Output
from common.scoring.ratings import command
from common.scoring.texts import read_outputs
from common.text.reading import Reading
from shgn_jax import evaluate

REFERENCES = "She fell.\nHe ate.\n"
TABLE = """start,people,ours,theirs
Ann ran.,She fell.,She fell.,No way.
Bo sat.,He ate.,He ate.,Not so.
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "It hurt.\nNo\n\n"),
        ("p.json", '["It hurt.", "No"]'),
        ("p.txt", '["It hurt.", "No"]'),
        ("p.json", '{"predictions": ["It hurt.", "No"], "references": ["A.", "B."]}'),
        ("p.json", '[[{"generated_text": "It hurt."}], [{"generated_text": "No"}]]'),
        ("p.csv", "context,prediction,prediction_score\nAnn ran.,It hurt.,0.5\nBo sat.,No,0.1"),
        ("p.csv", "context,ending\nAnn ran.,It hurt.\nBo sat.,No"),
        ("p.tsv", "\tcontext\ttext\n0\tAnn ran.\tIt hurt.\n1\tBo sat.\tNo"),
        ("p.csv", "source,target,output\nAnn ran.,She fell.,It hurt.\nBo sat.,He ate.,No"),
        ("p.csv", "sentence1,sentence2,generated_end\nA.,She fell.,It hurt.\nB.,He ate.,No"),
        ("p.jsonl", '{"predict": "It hurt.", "label": "A."}\n{"predict": "No", "label": "B."}'),
        ("p.tsv", "```\nprediction\nIt hurt.\nNo\n```\n"),
        ("p.txt", "H-1\t-0.4\tNo\nH-0\t-0.3\tIt hurt.\n"),
        (
            "p.out",
            "INFO | loading\nS-1\tBo sat.\nT-1\tHe ate.\nH-1\t-1\tN@@ o\nD-1\t-1\tNo\nP-1\t-1 -2\n"
            "S-0\tAnn ran.\nH-0\t-1\tIt hur@@ t.\nD-0\t-1\tIt hurt.\nH-0\t-2\tOw\nD-0\t-2\tOw\n",
        ),
    ],
)
def test_each_layout_of_predictions(write, name, content):
    outputs = read_outputs(write(name, content), write("r.txt", REFERENCES))
    assert outputs == [Output("It hurt.", "She fell."), Output("No", "He ate.")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "It hurt.\n\n"),
        ("p.jsonl", '{"text": "It hurt."}\n{"text": ""}'),
        ("p.jsonl", '{"context": "A.", "output": "It hurt."}\n{"context": "B.", "output": null}'),
        ("p.csv", 'prediction\nIt hurt.\n""\n'),
        ("p.txt", "H-0\t-1\tIt hurt.\nH-1\t-1\t\n"),
    ],
)
def test_an_empty_prediction_counts(write, name, content):
    outputs = read_outputs(write(name, content), write("r.txt", REFERENCES + "\n"))
    assert [output.prediction for output in outputs] == ["It hurt.", ""]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "story,bart\nA.,B.\nC.,D.", "prediction=story or --fields prediction=bart"),
        ("p.csv", "generated1,generated2\nA.,B.\nC.,D.", "pass --fields prediction=generated1 or"),
        ("p.csv", "context,reference\nA.,B.\nC.,D.", "cannot tell which field"),
        ("p.tsv", "0\tA.\n1\tB.", "pass --fields prediction=2"),
        ("p.jsonl", '{"predictions": ["A.", "B."]}\n' * 2, "has several texts"),
        ("p.jsonl", '{"outputs": ["A.", "B."]}\n' * 2, "has several texts"),
        ("p.jsonl", '{"prediction": "A."}\n{"id": 2}', 'p.jsonl:2: has no "prediction"'),
        ("p.txt", "H-0\t-1\tA.\nH-2\t-1\tB.", "has no line H-1"),
    ],
)
def test_doubtful_predictions_are_refused(write, name, content, message):
    with pytest.raises(UserError, match=message):
        read_outputs(write(name, content), write("r.txt", REFERENCES))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("e.txt", "['ran', \"did n't\"]\n['ate']\n\n"),
        ("e.txt", "ran\tdid n't\nate\n"),
        ("e.json", '[["ran", "did n\'t"], ["ate"]]'),
        ("e.json", '["ran | did n\'t", "ate"]'),
        ("e.jsonl", '{"events": ["ran", "did n\'t"]}\n{"events": ["ate"]}'),
        ("e.csv", "id,events\n1,ran | did n't\n2,ate"),
    ],
)
def test_each_layout_of_plans(write, name, content):
    file = write("r.txt", REFERENCES)
    outputs = read_outputs(file, file, events=write(name, content))
    assert [output.events for output in outputs] == [("ran", "did n't"), ("ate",)]


def test_one_table_plays_every_role(write):
    file = write("t.csv", TABLE)
    outputs = read_outputs(
        file, file, file, None, Reading("prediction=4,reference=people,context=1")
    )
    assert outputs[0] == Output("No way.", "She fell.", "Ann ran.")


def test_evaluate_says_once_what_it_read_of_each_file(write, capsys, caplog):
    caplog.set_level(logging.INFO)
    table, references = write("t.csv", TABLE), write("r.txt", REFERENCES)
    flags = [f"--predictions={table}", f"--references={references}", f"--against={table}"]
    evaluate.main([*flags, "--fields=prediction=ours,against=theirs"])
    scores = json.loads(capsys.readouterr().out)
    assert (scores["rouge1"], scores["against"]["rouge1"]) == (100, 0)
    assert caplog.text.count("; texts: 2; used ") == 3


def test_raters_get_the_named_fields(write, tmp_path):
    table, page = write("t.csv", TABLE), tmp_path / "rate.html"
    flags = [f"--contexts={table}", f"--output={page}", "--fields=prediction=theirs,context=start"]
    plain = write("b.txt", "Ow.\nOh.")
    command.main(["make", f"A={table}", f"B={plain}", *flags])
    assert "No way" in page.read_text() and "She fell" not in page.read_text()
