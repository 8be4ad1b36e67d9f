"""The authors' layout, on a small PyTorch model that is put together from `transformers`' BART."""

import json
import math
import shutil

import jax
import numpy as np
import pytest
import tokenizers
import torch
import transformers
from transformers.models.bart.modeling_bart import BartDecoder, BartEncoder

import etrica_jax
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from common.text.plans import parse_plan
from common.text.story import Story
from common.training.warm_start import WarmStart
from etrica_jax import generate
from etrica_jax.evaluate import evaluate
from etrica_jax.task import TASK
from tests.support import assert_trees_close, batch_of, random_params, scramble

ADDED = "[EVENT_s]", "[EVENT_sep]", "[EVENT_e]", "<sen>"
STORIES = [
    Story(("Tom lost his dog.", "He asked Sue.", "It came home."), "a", ("asked Sue", "came")),
    Story(("It rained all day long.", "We hid."), "b", ("hid",)),
]
# The same, as lines of their files.
LINES = [
    (
        "[MALE] lost his dog .",
        "[EVENT_s] asked FEMALE [EVENT_sep] came [EVENT_e]",
        "he asked [FEMALE] .<mask><s>it came home .<mask><s>",
    ),
    ("it rained all day long .", "[EVENT_s] hid [EVENT_e]", "we hid .<mask><s>"),
]


class Released(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.model = model = torch.nn.Module()
        model.shared = torch.nn.Embedding(config.vocab_size, config.d_model)
        model.residual_factor = torch.nn.Parameter(torch.tensor(0.1))
        model.encoder, model.event_encoder = BartEncoder(config), BartEncoder(config)
        model.decoder, model.event_cross_attn = BartDecoder(config), BartDecoder(config)
        self.lm_head = torch.nn.Linear(config.d_model, config.vocab_size, bias=False)
        torch.nn.init.zeros_(model.shared.weight)
        self.lm_head.weight = model.shared.weight
        for stack in (model.encoder, model.event_encoder, model.decoder, model.event_cross_attn):
            stack.embed_tokens.weight = model.shared.weight
        self.register_buffer("final_logits_bias", torch.linspace(0, 1, config.vocab_size)[None])

    @torch.no_grad()
    def forward(self, context, events, target):
        model, (context, events, target) = self.model, torch_rows(context, events, target)
        source = model.encoder(context)[0]
        attended = model.event_cross_attn(events, encoder_hidden_states=source)[0]
        fused = model.event_encoder(events)[0] + model.residual_factor * attended
        states = model.decoder(target, encoder_hidden_states=torch.hstack([source, fused]))[0]
        return (self.lm_head(states) + self.final_logits_bias)[0]


def torch_rows(*sequences):
    return [torch.tensor([list(ids)]) for ids in sequences]


def their_ids(folder, line):
    """Their tokenizer's special tokens swallow the spaces on both sides."""
    bpe = tokenizers.ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
    marks = "<s>", "<mask>", *ADDED
    bpe.add_special_tokens([tokenizers.AddedToken(x, lstrip=True, rstrip=True) for x in marks])
    return [0, *bpe.encode(line).ids, 2]


@pytest.fixture(scope="module")
def config():
    return transformers.BartConfig.from_pretrained(resolve("@tiny-bart"), vocab_size=1005)


@pytest.fixture(scope="module")
def theirs(config):
    return scramble(Released(config))


@pytest.fixture(scope="module")
def folder(config, theirs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("event-lm-sbert-roc-stories") / "best_tfmr"
    config.save_pretrained(folder)
    torch.save(theirs.state_dict(), folder / "pytorch_model.bin")
    tokenizers.Tokenizer.from_file(str(resolve("@tiny-bart/tokenizer.json"))).model.save(
        str(folder)
    )
    vocabulary = json.loads((folder / "vocab.json").read_text())
    (folder / "vocab.json").write_text(json.dumps({**vocabulary, "<mask>": 1000}))
    added = {token: number for number, token in enumerate(ADDED, 1001)}
    (folder / "added_tokens.json").write_text(json.dumps(added, sort_keys=True))
    return folder


@pytest.fixture(scope="module")
def writer(folder):
    return etrica_jax.load(folder.parent)


def test_at_bart_bases_depth_all_524_tensors_of_the_released_file_load(config, folder, tmp_path):
    deep = type(config)(**{**config.to_dict(), "encoder_layers": 6, "decoder_layers": 6})
    tensors, copy = Released(deep).state_dict(), shutil.copytree(folder, tmp_path / "roc")
    assert len(tensors) == 524
    deep.save_pretrained(copy)
    torch.save(tensors, copy / "pytorch_model.bin")
    ours = etrica_jax.load(copy).params["fusion_decoder"]["layers_5"]["mlp_out"]["kernel"]
    np.testing.assert_array_equal(ours, tensors["model.event_cross_attn.layers.5.fc2.weight"].T)


def test_tokens_are_those_of_their_files(writer, folder):
    for story, lines in zip(STORIES, LINES, strict=True):
        context, events, target = (their_ids(folder, line) for line in lines)
        example = writer.codec.encode(story, story.plan)
        assert [example[x].tolist() for x in ("context", "events")] == [context, events]
        assert example["target"].tolist() == [2, *target]
        assert writer.codec.encode(story, parse_plan(lines[1], "a"))["events"].tolist() == events
        assert writer.codec.decode(target) == lines[2].replace("<mask><s>", " ").strip()


def test_logits_of_two_stories_in_one_row(writer, theirs, folder):
    examples = [writer.codec.encode(story, story.plan) for story in STORIES]
    batch = batch_of(writer.collator, examples, 1, 2)
    tokens = batch["target"].tokens
    logits = jax.jit(writer.model.apply)({"params": writer.params}, batch["inputs"], tokens)
    by_length = {int((tokens.segments == x).sum()): logits[tokens.segments == x] for x in (1, 2)}
    for lines in LINES:
        context, events, target = (their_ids(folder, line) for line in lines)
        expected = theirs(context, events, [2, *target[:-1]])
        np.testing.assert_allclose(by_length[len(target)][:, :1005], expected, rtol=0, atol=2e-5)


def test_the_command_writes_what_pytorch_does(writer, theirs, folder, capsys):
    context, events, written = *(their_ids(folder, line) for line in LINES[0][:2]), [2, 0]
    for _ in range(12):
        written.append(int(theirs(context, events, written)[-1].argmax()))
    given = "--context=Tom lost his dog.", "--events=asked Sue | came"
    generate.main([f"--model={folder}", *given, "--greedy", "--max-new-tokens=12", "--raw"])
    assert capsys.readouterr().out == writer.codec.decode(written) + "\n" != "\n"


def test_perplexity_leaves_both_separator_tokens_out(theirs, folder, write):
    records = [json.dumps({"sentences": x.sentences, "events": x.plan}) for x in STORIES]
    losses = []
    for lines in LINES:
        context, events, target = (their_ids(folder, line) for line in lines)
        log_chances = theirs(context, events, [2, *target[:-1]]).log_softmax(-1)
        marks = their_ids(folder, "<mask>")[:2]
        losses += [-log_chances[at, x].item() for at, x in enumerate(target) if x not in marks]
    scores = evaluate(folder, data=str(write("own.jsonl", "\n".join(records))), max_new_tokens=2)
    assert scores["ppl"] == pytest.approx(math.exp(np.mean(losses)), rel=1e-4)


def test_a_writing_prompts_checkpoint_is_known_by_its_folder(folder, tmp_path):
    copy = shutil.copytree(folder.parent, tmp_path / "event-lm-sbert-writing-prompts")
    writer = etrica_jax.load(copy)
    assert (writer.data["corpus"], writer.codec.trimming.max_sentences) == ("wp", 11)


def test_it_plans_only_with_a_borrowed_graph(writer, folder, etrica_run, tmp_path, caplog):
    with pytest.raises(UserError, match="no event graph"):
        writer.generate("Tom lost his dog.")
    copy = shutil.copytree(folder, tmp_path / "renamed")
    shutil.copy(etrica_run / "model" / "event_graph.json", copy)
    assert etrica_jax.load(copy).plan("Tom ran.") == etrica_jax.load(etrica_run).plan("Tom ran.")
    assert "is read as a model of ROCStories" in caplog.text


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("model.residual_factor", None, "not a checkpoint of EtriCA"),
        ("model.event_cross_attn.layers.0.fc1.bias", None, "tensors are missing: event_cross_attn"),
        ("model.event_encoder.embed_tokens.weight", torch.ones(1005, 32), "must be tied"),
        ("model.extra.weight", torch.ones(1), "unknown tensors: extra.weight"),
    ],
)
def test_other_tensors_are_refused(theirs, folder, tmp_path, name, tensor, message):
    copy, tensors = shutil.copytree(folder, tmp_path / "copy"), theirs.state_dict() | {name: tensor}
    torch.save({key: x for key, x in tensors.items() if x is not None}, copy / "pytorch_model.bin")
    with pytest.raises(UserError, match=message):
        etrica_jax.load(copy)


def test_in_training_the_fusion_starts_as_a_copy_of_the_tuned_decoder():
    config = load_config("configs/roc.py:tiny", {"model.fusion": "decoder"})
    model, _ = TASK.build(config)
    first, second = model.stages(config, None)
    tuned = random_params(first.model)
    params = second.initial_params(tuned)
    assert_trees_close(params["fusion_decoder"], tuned["decoder"], 0, 0)
    assert "fusion" not in params


def test_a_run_can_start_from_their_checkpoint(folder, theirs):
    model, codec = TASK.build(load_config("configs/roc.py:tiny"))
    start = WarmStart(TASK.writer.read_parent(str(folder)), model, codec.tokenizer, {})
    table = start.applied_to(random_params(model))["vocabulary"]["embedding"]
    our_id, their_id = codec.tokenizer.id_of("[EVENT_sep]"), their_ids(folder, "[EVENT_sep]")[1]
    assert our_id != their_id
    np.testing.assert_array_equal(table[our_id], theirs.model.shared.weight[their_id].detach())
    assert start.summary().endswith("New: fusion, similarity\n  Left behind: fusion_decoder")
