"""How much sense stories make to a language model that neither wrote nor chose them.

python -m benchmarks.sense --contexts first_sentences.txt ours.txt theirs.txt

Each file has ordinary text, a story a line. The gain is how many nats a token a story's own first
sentence saves against another story's. Perplexity rewards repetition, so the share of stories that
repeat a 4-gram stands beside it. Brackets hold 95% bootstrap intervals over the stories.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from common.base import cli
from common.base.errors import UserError, require
from common.scoring.output import words
from common.scoring.overlap import lr2
from common.scoring.tallies import Tallies, Tally, intervals, value_of
from common.text.files import read_text

GPT2 = "openai-community/gpt2"
_DIGITS = {"ppl": 2, "gain": 3, "lr2": 3}


class Judge:
    """A causal language model of `transformers`."""

    def __init__(self, name: str) -> None:
        transformers.logging.disable_progress_bar()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self.model = transformers.AutoModelForCausalLM.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise UserError(f"cannot load {name}: {error}") from None

    @torch.inference_mode()
    def losses(self, contexts: Sequence[str], texts: Sequence[str]) -> Tally:
        """Returns each text's loss in nats after its context, and its number of tokens."""
        rows, limit = [], getattr(self.model.config, "max_position_embeddings", np.inf)
        for line, (context, text) in enumerate(zip(contexts, texts, strict=True), 1):
            own = self.tokenizer.encode(f" {text}", add_special_tokens=False)
            ids = torch.tensor([self.tokenizer.encode(context) + own])
            require(ids.numel() <= limit, f"story {line} has more than the model's {limit} tokens")
            logits = self.model(ids[:, :-1]).logits[0, -len(own) :].float()
            loss = torch.nn.functional.cross_entropy(logits, torch.tensor(own), reduction="sum")
            rows.append((float(loss), len(own)))
        return np.array(rows)


def other_contexts(contexts: Sequence[str]) -> list[str]:
    """Returns the next one that differs from each, as several stories may share a context."""
    distinct = list(dict.fromkeys(contexts))
    require(len(distinct) > 1, "needs at least two different first sentences")
    following = dict(zip(distinct, distinct[1:] + distinct[:1], strict=True))
    return [following[context] for context in contexts]


def sense(judge: Judge, contexts: Sequence[str], texts: Sequence[str]) -> Tallies:
    other, own = (judge.losses(x, texts) for x in (other_contexts(contexts), contexts))
    gain = np.stack([other[:, 0] - own[:, 0], own[:, 1]], axis=1)
    return {"ppl": own, "gain": gain, "lr2": lr2(list(map(words, texts)))}


def read_stories(file: Path) -> list[str]:
    lines = [line.strip() for line in read_text(file).rstrip().split("\n")]
    for number, line in enumerate(lines, 1):
        require(line, f"{file}:{number}: is empty")
    return lines


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="continuations, without the context")
    add("--contexts", type=Path, required=True, metavar="FILE", help="their first sentences")
    add("--model", default=GPT2, metavar="NAME", help=f"a name or a folder (default: {GPT2})")
    args = parser.parse_args(argv)
    contexts, systems = read_stories(args.contexts), {x: read_stories(x) for x in args.files}
    for file, texts in systems.items():
        message = f"{file} has {len(texts)} lines but {args.contexts} has {len(contexts)}"
        require(len(texts) == len(contexts), message)
    judge = Judge(args.model)
    print("| File | Perplexity | Gain, nats a token | Repeat a 4-gram |\n|---|---|---|---|")
    for file, texts in systems.items():
        tallies, cells = sense(judge, contexts, texts), []
        for name, bounds in intervals(tallies).items():
            figures = value_of(name, tallies[name].sum(0)), *bounds
            value, low, high = (f"{x:.{_DIGITS[name]}f}" for x in figures)
            cells.append(f"{value} [{low}, {high}]")
        print(f"| {file} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    cli.run(main)
