import json
import math
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from nltk.translate.bleu_score import corpus_bleu
from rouge_score.rouge_scorer import RougeScorer

from common.base.errors import UserError
from common.bundled import resolve
from common.inference.evaluator import Evaluator
from common.scoring.adherence import alignment, carried_out
from common.scoring.output import Output, sentences
from common.scoring.overlap import repetition
from common.scoring.published import etrica_perplexity
from common.scoring.score_files import read_scores
from common.scoring.tallies import by_place
from common.scoring.texts import read_outputs
from etrica_jax import evaluate


def score(*outputs, paper="shgn", **options):
    return Evaluator(paper, **options).record([Output(*output) for output in outputs])[0]


def test_a_pair_worked_by_hand():
    scores = score(("The cats sat.", "the cat sat down ."))
    assert scores["bleu1"] == pytest.approx(100 * math.exp(1 - 5 / 4) * 3 / 4)
    assert scores["bleu2"] == 0
    # Stemmed and without punctuation: 3 of 3 words against 3 of 4, and 2 of 2 pairs against 2 of 3.
    assert scores["rouge1"] == scores["rougeL"] == pytest.approx(100 * 6 / 7)
    assert scores["rouge2"] == pytest.approx(80)
    # Split on spaces, only "the" matches.
    assert scores["bleu1_published"] == pytest.approx(100 * math.exp(1 - 5 / 3) / 3)
    recall = 0.75 ** (1 / 1.2)
    assert scores["rougeL_published"] == pytest.approx(200 * recall / (1 + recall))


def test_random_texts_score_as_in_nltk_and_rouge_score():
    rng, vocabulary = random.Random(0), "runs running dogs dog a".split()
    texts = [
        [rng.choices(vocabulary, k=rng.randrange(low, 12)) for low in (0, 1)] for _ in range(60)
    ]
    pairs = [tuple(map(" ".join, pair)) for pair in texts]
    scores = score(*pairs)
    for n in range(1, 5):
        expected = corpus_bleu([[r] for _, r in texts], [p for p, _ in texts], (1 / n,) * n)
        assert scores[f"bleu{n}"] == pytest.approx(100 * expected) and expected > 0
    for name in ("rouge1", "rouge2", "rougeL"):
        each = [RougeScorer([name], True).score(r, p)[name].fmeasure for p, r in pairs]
        assert scores[name] == pytest.approx(100 * np.mean(each))


def test_plain_scores_ignore_case_and_attached_punctuation():
    apart = "`` go , `` he said ( twice ) ; he said : go ! "
    apart += "mr . lee paid $ 4.50 , the boys ' 5 % . he said : go !"
    attached = '"Go," he said (twice); he said: GO! Mr. Lee paid $4.50, the boys\' 5%. He said: go!'

    def plain(text):
        given = text, text.partition(";")[0], text[:-1], ("said", "paid", "left")
        scores = score(given, glove="@tiny-vectors.txt")
        return {
            k: v
            for k, v in scores.items()
            if not k.endswith(("published", "256", "intervals", "warnings"))
        }

    assert plain(apart) == plain(attached)
    assert plain(apart)["lr2"] == 1 and plain(apart)["repetition"] > 0


def test_an_empty_prediction_is_counted_and_scores_zero():
    scores = score(("a b c d", "a b c d", "x", ("a",)), ("", "e f g h", "x", ("e",)))
    assert [scores[x] for x in ("count", "empty", "rouge1", "event_adherence")] == [2, 1, 50, 0.5]


def test_repetition_by_hand():
    scores = score(("a b c d. a b c d.", "x", "a b c e."), ("p q r s.", "x", "t."))
    assert scores["lr2"] == 0.5
    assert scores["distinct4"] == pytest.approx((5 + 2) / (7 + 2))
    # "a b c d ." has three trigrams. One is in the context, and all are in its twin.
    first, second = 1 / 3, (1 / 3 + 1) / 2
    assert scores["repetition_by_sentence"] == pytest.approx([first / 2, second])
    assert scores["repetition"] == pytest.approx((first + second) / 2 / 2)


def test_coherence_and_relevance_by_hand(write):
    glove = write("glove.txt", "dog 1 0\ncat 0 1\nthe 9 9\n. 5 -5\n")
    scores = score(("The dog. Dog and cat. Zebra.", "x", "The cat."), glove=glove)
    assert scores["coherence_by_sentence"] == pytest.approx([0.5**0.5, 0])
    assert scores["relevance_by_sentence"] == pytest.approx([0, 0.5**0.5, 0])
    assert scores["relevance"] == pytest.approx(0.5**0.5 / 3)
    assert scores["glove"].startswith("glove.txt:")


def test_the_sentence_encoders_scores_are_named_as_such():
    scores = score(("Tom ran. Tom ran. Sue sat.", "x", "Tom ran."), sentence_encoder="@tiny-bert")
    same, other = scores["coherence_encoder_by_sentence"]
    assert other < same == pytest.approx(1) and "coherence" not in scores


@pytest.mark.parametrize(
    ("events", "story", "count"),
    [
        (["missed dog", "n't go"], ["He misses his old dog.", "He did not go."], 2),
        (["not drive"], ["He didn’t drive."], 1),
        (["not drive", "thanked [MALE]"], ["he cannot drive , and thanked [male] ."], 2),
        (["missed dog"], ["He missed.", "The dog left."], 0),
        (["missed dog"], ["The dog missed."], 0),
        (["sat", "ran", "fell"], ["He ran.", "He fell.", "He sat."], 2),
        (["ran", "ran"], ["He ran."], 1),
        (["cat"], ["A catalogue."], 0),
    ],
)
def test_events_are_carried_out_in_order(events, story, count):
    assert len(carried_out(events, story)) == count


@pytest.mark.parametrize(
    ("plan", "story", "count"),
    [
        ("missed dog | n't go", "He misses his old dog. He did not go.", 2),
        ("thanked [MALE] | n't drive", "[FEMALE] thanked [MALE] . she did n't drive home .", 2),
        ("did not go | Tom buys car", "he did n't go . tom buys a car .", 2),
        ("'m tired | was late said", 'I\'m tired. "The bus was late," she said.', 2),
        ("fell | ran | sat", "He ran. He fell. He sat.", 1),
        ("ran | fell | cried", "He ran and fell. He cried.", 1),
        ("ran | fell", "It rained. He ran. He fell.", 0),
        ("ran | fell", "He ran.", 1),
        ("missed bus", "He walked home because he missed the bus.", 0),
        ("missed bus", "The man who missed the bus walked home.", 0),
        ("missed bus", "He missed the train.", 0),
        ("lost watch", "After he lost the game, he watched a movie.", 0),
        ("ran", "", 0),
    ],
)
def test_an_aligned_event_is_the_main_verb_of_its_own_sentence(plan, story, count):
    events = tuple(plan.split(" | "))
    assert alignment([Output(story, "x", None, events)]).tolist() == [[count / len(events), 1]]


def test_alignment_has_an_interval_a_test_and_baselines():
    own, tucked, plan = "He ran. He fell.", "He ran. He cried when he fell.", "ran | fell"
    scores = evaluate.score(
        [tucked] * 12, [own] * 12, events=[plan] * 12, against=[own] * 12, baselines=True
    )
    assert (scores["event_adherence"], scores["event_alignment"]) == (1, 0.5)
    assert scores["intervals"]["event_alignment"] == [0.5, 0.5]
    assert scores["baselines"]["another_story"]["event_alignment"] == 1
    p_values = scores["against"]["p_values"]
    assert p_values["event_alignment"] < 0.002 and p_values["event_adherence"] == 1


def test_without_the_parser_only_alignment_is_left_out(monkeypatch):
    monkeypatch.setattr("common.text.parser.PIPELINE", "a_pipeline_that_is_not_installed")
    scores = score(("he ran .", "he ran .", None, ("ran",)), baselines=True)
    assert scores["event_adherence"] == 1 and "event_alignment" not in json.dumps(scores)
    assert ["spacy download" in warning for warning in scores["warnings"]] == [True]


def test_the_published_perplexity_counts_padding():
    losses, lengths = np.array([4.0] * 10 + [6.0]), np.array([2] * 9 + [8, 3])
    assert etrica_perplexity(losses, lengths) == pytest.approx(math.exp((40 / 80 + 6 / 3) / 2))


def test_a_mask_is_several_subword_tokens():
    text = "so [NEUTRAL] ran , then [NEUTRAL] ran ."
    scores = score((text, text), paper="etrica", tokenizer="@tiny-bart")
    assert (scores["lr2"], scores["lr2_published"], scores["bleu4_published"]) == (0, 1, 100)


def test_baselines_and_a_rival(write):
    stories = [(f"w{n} x .", f"w{n} x .", f"Far off. W{n} y.", (f"w{n}",)) for n in range(12)]
    scores = score(*stories, baselines=True, against=write("rival", "x .\n" * 12))
    assert {name: x["rouge1"] for name, x in scores["baselines"].items()} == pytest.approx(
        {"another_story": 50, "copy_last_sentence": 50, "copy_events": 200 / 3}
    )
    assert scores["against"]["rouge1"] == pytest.approx(200 / 3)
    assert scores["against"]["p_values"]["rouge1"] < 0.002
    assert scores["against"]["p_values"]["lr2"] == 1


def test_the_signature_tells_references_and_papers_apart():
    signatures = [score(("a", reference))["signature"] for reference in ("A.", "a .", "b .")]
    assert signatures[0] == signatures[1] != signatures[2]
    assert score(("a", "A."), paper="etrica")["signature"] != signatures[0]


def test_etricas_rouge_is_of_decoded_text():
    scores = score(("he did n't go .", "he could n't go ."), paper="etrica")
    # "he did n t go" and "he could n t go", or "he didn t go" and "he couldn t go".
    assert [scores[f"rouge{n}"] for n in "12L"] == pytest.approx([80, 50, 80])
    assert [scores[f"rouge{n}_published"] for n in "12L"] == pytest.approx([75, 100 / 3, 75])


def test_etricas_repetition_has_full_stops_attached():
    def repeated(story):
        scores = score((story, story, "we were at home ."), paper="etrica")
        return scores["repetition_published_by_sentence"]

    assert repeated("i ran home . you sat home .") == [0, 0]
    # One of two bigrams, "ran home.", is in one of two earlier sentences.
    assert repeated("i ran home . you ran home .") == [0, 1 / 4]


@pytest.mark.parametrize("paper", ["etrica", "shgn"])
@pytest.mark.parametrize("decomposed", range(4))
def test_decomposed_accents_score_as_composed_ones(paper, decomposed, write):
    texts = ["zoë ate a crêpe . zoë ate a crêpe .", "zoë ate a crêpe .", "zoë ate .", "ate crêpe"]

    def scores():
        glove = write("glove.txt", "zoë 1 0\ncrêpe 1 1\nate 0 1")
        found = score((*texts[:3], (texts[3],)), paper=paper, glove=glove)
        return found | {"predictions_sha256": None}

    composed = scores()
    texts[decomposed] = unicodedata.normalize("NFD", texts[decomposed])
    assert scores() == composed and composed["event_adherence"] == 1


@pytest.mark.parametrize("short", range(4))
def test_unequal_files_give_both_counts(write, short):
    files = [write(str(n), "a\n" * (2 if n == short else 3)) for n in range(4)]
    with pytest.raises(UserError, match=r"has (2 lines but .* has 3|3 lines but .* has 2)"):
        read_outputs(*files)


@pytest.mark.parametrize(
    "line",
    [
        "ran | fell",
        "[EVENT_s] ran [EVENT_sep] fell [EVENT_e]",
        '{"sentences": ["A.", "B.", "C."], "events": ["was", "ran", "fell"]}',
    ],
)
def test_each_form_of_events_file(write, line):
    (output,) = read_outputs(write("p", "a"), write("r", "b"), None, write("e", line))
    assert output.events == ("ran", "fell")


def test_tables_and_json_are_scored_by_their_text(write):
    files = write("p.jsonl", '{"id": 1, "text": "Go. Run."}'), write("r.csv", "id,story\n1,Stop.")
    assert read_outputs(*files) == [Output("Go. Run.", "Stop.")]


def test_stories_that_belong_to_other_scores_are_refused(write, tmp_path):
    for name in "ab":
        flags = [f"--predictions={write(name, name)}", f"--references={tmp_path}/a"]
        evaluate.main([*flags, f"--output={tmp_path}/{name}.json"])
    assert read_scores(tmp_path / "b.json")[1].outputs[0].prediction == "b"
    (tmp_path / "b.stories.jsonl").replace(tmp_path / "a.stories.jsonl")
    assert read_scores(tmp_path / "b.json")[1] is None
    with pytest.raises(UserError, match="belongs to other scores"):
        read_scores(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("package", "has_events"), [("etrica_jax", True), ("etrica_jax", False), ("shgn_jax", False)]
)
def test_a_file_is_scored_without_jax_and_only_events_need_spacy(package, has_events, write):
    script = "import sys, runpy; sys.modules['jax'] = None; "
    if not has_events:
        script += "sys.modules['spacy'] = None; "
    script += f"runpy.run_module('{package}.evaluate', run_name='__main__')"
    file = resolve("@sample/val.tsv")
    flags = ["--predictions=-", f"--references={file}", f"--contexts={file}"]
    flags += ["--tokenizer=@tiny-bart"] * (package == "etrica_jax")
    if has_events:
        flags += ["--events", write("plans.txt", "was | went\n" * 16)]
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *flags], input=file.read_bytes()
    )
    assert json.loads(printed)["bleu4_published"] == 100
    assert ("event_alignment" in json.loads(printed)) == has_events


@pytest.mark.slow
def test_the_published_endings_score_as_other_tools_found(real_data):
    files = real_data / "outputs/shgn_published.txt", real_data / "roc/test.response"
    scores, _ = Evaluator("shgn").record(read_outputs(*files))

    def rounded(*names):
        return [round(scores[name], 2) for name in names]

    assert rounded(*(f"bleu{n}" for n in "1234")) == [25.97, 9.60, 4.83, 2.76]
    assert rounded(*(f"bleu{n}_published" for n in "1234")) == [25.62, 9.40, 4.69, 2.66]
    assert rounded("rouge1", "rouge2", "rougeL") == [20.02, 3.82, 18.22]
    assert scores["rougeL_published"] == pytest.approx(23.46, abs=0.3)
    assert scores["warnings"] == []


@pytest.mark.slow
def test_the_references_score_the_papers_golden_row(real_data):
    file, contexts = real_data / "roc-masked/test.target", real_data / "roc-masked/test.source"
    scores, _ = Evaluator("etrica", tokenizer="facebook/bart-base").record(
        read_outputs(file, file, contexts)
    )
    assert [round(scores[name], 4) for name in ("lr2", "distinct4")] == [0.0475, 0.9061]
    assert [round(scores[f"{name}_published"], 3) for name in ("lr2", "distinct4")] == [
        0.255,
        0.826,
    ]
    # The authors' code lists these for the references, which it does not decode.
    stories = [
        (sentences(o.context), sentences(o.reference)) for o in read_outputs(file, file, contexts)
    ]
    found = by_place([repetition(*story, 2) for story in stories])
    assert found == pytest.approx([0.0128, 0.0172, 0.0203, 0.0218], abs=1e-4)


@pytest.mark.slow
def test_our_stories_score_as_with_the_authors_code(real_data):
    files = (real_data / f"roc-masked/test.{x}" for x in ("target", "source"))
    # Written by a model of 0.1.0. The figures are what the authors' code gave for this very file.
    ours = Path(__file__).with_name("etrica_stories.txt")
    scores, _ = Evaluator("etrica").record(read_outputs(ours, *files))
    assert [round(scores[f"rouge{n}_published"], 2) for n in "12L"] == [49.14, 22.33, 41.00]
    assert round(scores["repetition_published"], 4) == 0.0153 and scores["warnings"] == []
