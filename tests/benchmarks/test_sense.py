import math

import pytest

from common.base.errors import UserError
from common.bundled import resolve

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
sense = pytest.importorskip("benchmarks.sense")


@pytest.fixture
def judge(tmp_path):
    """A tiny model, whose weights are large enough for the context to matter."""
    file = resolve("@tiny-gpt2") / "tokenizer.json"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(file))
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), initializer_range=0.5, **sizes)
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(config).eval()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "judge")
    return model, tokenizer, f"--model={tmp_path / 'judge'}"


def test_the_figures_follow_from_transformers_own_loss(judge, write, capsys):
    model, tokenizer, flag = judge
    contexts = ["Tom ran.", "Tom ran.", "It rained all day."]
    texts = ["He fell.", "He sat down. He sat down.", "We got wet."]

    def mean_loss(contexts):
        total = count = 0
        for context, text in zip(contexts, texts, strict=True):
            ids = torch.tensor([tokenizer.encode(f"{context} {text}")])
            labels = ids.clone()
            labels[0, : len(tokenizer.encode(context))] = -100
            tokens = int((labels >= 0).sum())
            total, count = total + tokens * model(ids, labels=labels).loss.item(), count + tokens
        return total / count

    files = write("first.txt", "\n".join(contexts)), write("ours.txt", "\n".join(texts))
    sense.main([flag, f"--contexts={files[0]}", str(files[1])])
    cells = capsys.readouterr().out.splitlines()[2].split(" | ")[1:]
    perplexity, gain, repeats = (float(cell.split()[0]) for cell in cells)
    own, other = mean_loss(contexts), mean_loss([contexts[2], contexts[2], contexts[0]])
    assert perplexity == pytest.approx(math.exp(own), rel=1e-4) and repeats == 0.333
    assert gain == pytest.approx(other - own, abs=1e-3) and abs(gain) > 0.01


@pytest.mark.parametrize(
    ("contexts", "texts", "message"),
    [
        ("A.\nB.", "C.", "has 1 lines but .* has 2"),
        ("A.\nB.", "\nC.", r"ours\.txt:1: is empty"),
        ("A.\nA.", "B.\nC.", "two different first sentences"),
        ("A.\nB.", "C.\n" + "D. " * 64, "story 2 has more than the model's 64 tokens"),
    ],
)
def test_what_cannot_be_judged_is_refused(judge, write, contexts, texts, message):
    files = write("first.txt", contexts), write("ours.txt", texts)
    with pytest.raises(UserError, match=message):
        sense.main([judge[2], f"--contexts={files[0]}", str(files[1])])
