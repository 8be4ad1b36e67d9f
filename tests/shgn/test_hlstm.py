import torch

from shgn_jax.models.hlstm import Hlstm
from shgn_jax.models.seq2seq import Seq2SeqConfig
from tests.shgn.luong import SIZES, TOKENIZER, assert_agrees, embed, ending_losses, lstm


def test_losses_and_gradients_are_those_of_two_levels_in_pytorch():
    def losses(params, story):
        ids = [[*TOKENIZER.encode(sentence), TOKENIZER.end] for sentence in story.sentences[:-1]]
        words = [lstm(params["encoder"], embed(params, own))[0] for own in ids]
        sentences, state = lstm(params["sentence_encoder"], torch.stack([x[-1] for x in words]))
        sources = {"sentences": sentences, "words": torch.cat(words)}
        return dict.fromkeys(("lm", "words"), ending_losses(params, story, state, sources))

    assert_agrees(Hlstm(Seq2SeqConfig(**SIZES)), losses)
