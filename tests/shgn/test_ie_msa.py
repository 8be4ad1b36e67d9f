from dataclasses import replace

import numpy as np
import torch
from etils import epath

from common.text.tokenizer import Tokenizer
from shgn_jax.data.triples import WordTriples
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.models.ie_msa import IeMsa, IeMsaConfig
from tests.shgn.luong import SIZES, STORIES, TOKENIZER, assert_agrees, embed, logits, lstm

# Of some words: the head, and each triple's relation and tail.
TRIPLES = {
    "ran": ("came", [(1, "fell"), (2, "wet"), (2, "down")]),
    "rain": ("rain", [(1, "wet"), (2, "down")]),
    "fell": ("fell", [(2, "down")]),
    "he": ("tom", [(1, "she"), (1, "very")]),
}


def graph_vector(params, word):
    if word not in TRIPLES:
        return torch.zeros(2 * SIZES["embedding_width"])
    own, (head, triples) = params["graph_attention"], TRIPLES[word]
    ends = torch.stack([embed(params, TOKENIZER.encode(f"{head} {x}")).ravel() for _, x in triples])
    relations = own["relations"][[x for x, _ in triples]] @ own["relation_kernel"]
    return (relations * torch.tanh(ends @ own["ends_kernel"])).sum(1).softmax(0) @ ends


def read(params, words, state, sources):
    outputs = [torch.zeros(SIZES["width"])]
    for word in words:
        (s,), state = lstm(params["lstm"], torch.cat([word, outputs[-1]])[None], state)
        halves = [
            torch.cat([s, (x @ params[f"{name}_keys"] @ s).softmax(0) @ x]) @ params[name]
            for name, x in sources.items()
        ]
        outputs.append(torch.cat(halves) @ params["both"])
    return torch.stack(outputs[1:]), state


def story_losses(params, story):
    losses = {name: torch.zeros(0) for name in ("sentence_2", "sentence_3", "sentence_4")}
    sources = {}
    for number, sentence in enumerate(story.sentences, 1):
        ids = TOKENIZER.enclose(TOKENIZER.encode(sentence))
        if number == 1:
            outputs, state = lstm(params["encoder"], embed(params, ids[:-1]))
        else:
            outputs, state = read(params["reader"], embed(params, ids[:-1]), state, sources)
            own = -logits(params["vocabulary"], outputs).log_softmax(1)[
                range(len(outputs)), ids[1:]
            ]
            if number == len(story.sentences):
                losses["lm"] = losses["words"] = own
            else:
                name = f"sentence_{min(number, 4)}"
                losses[name] = torch.cat([losses[name], own])
        graphs = torch.stack([graph_vector(params, x) for x in ["<s>", *sentence.split()]])
        sources = {"graphs": graphs @ params["graph_kernel"], "outputs": outputs}
    return losses


def test_losses_and_gradients_are_pytorchs_for_contexts_of_one_to_five_sentences():
    table = np.zeros((len(TOKENIZER), 10, 3), np.int32)
    for word, (head, triples) in TRIPLES.items():
        rows = [(TOKENIZER.id_of(head), x, TOKENIZER.id_of(tail)) for x, tail in triples]
        table[TOKENIZER.id_of(word), : len(rows)] = rows
    *others, last = STORIES
    longer = replace(last, sentences=(*last.sentences, "he got very wet", "tom fell"))
    # The outputs have no tanh, so larger weights would make them grow from sentence to sentence.
    model = IeMsa(IeMsaConfig(**SIZES, relations=3))
    assert_agrees(model, story_losses, [*others, longer], table, scale=0.5)


def test_a_word_has_its_lemmas_triples_with_the_commonest_tails(write, tmp_path):
    sentences = ["The dogs barked .", "A dog ate two apples ."]
    tails = [f"tail{n}" for n in range(12)]  # The later, the commoner.
    counted = [tail for n, tail in enumerate(tails) for _ in range(n + 2)]
    tokenizer = Tokenizer.of_words([*map(str.lower, sentences), *counted], None, 1)
    lines = [f"dog RelatedTo {x}" for x in [*tails, "wolf"]]
    lines += ["apple IsA tail3", "apple IsA fruit", "tail0 HasA two", "two HasA <unk>"]
    knowledge = Knowledge.index(str(write("triples", "\n".join(lines))))
    WordTriples.build(knowledge, tokenizer, sentences).save(epath.Path(tmp_path))
    triples = WordTriples.load(epath.Path(tmp_path))

    def of(word):
        spell, rows = tokenizer.token_of, triples.table[tokenizer.id_of(word)].tolist()
        return [(spell(h), triples.relations[r - 1], spell(t)) for h, r, t in rows if r]

    assert of("dogs") == of("dog") == [("dog", "RelatedTo", x) for x in tails[:1:-1]]
    assert of("apples") == [("apples", "IsA", "tail3")]  # The vocabulary has no "apple".
    assert of("tail0") == [("tail0", "HasA", "two")]
    assert of("two") == of("tail3") == of("<s>") == []
