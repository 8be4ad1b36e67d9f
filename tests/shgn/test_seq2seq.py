from shgn_jax.models.seq2seq import Seq2Seq, Seq2SeqConfig
from tests.shgn.luong import SIZES, TOKENIZER, assert_agrees, embed, ending_losses, lstm


def test_losses_and_gradients_are_those_of_luongs_attention_in_pytorch():
    def losses(params, story):
        ids = TOKENIZER.enclose(TOKENIZER.encode(" ".join(story.sentences[:-1])))
        words, state = lstm(params["encoder"], embed(params, ids))
        return dict.fromkeys(("lm", "words"), ending_losses(params, story, state, {"words": words}))

    assert_agrees(Seq2Seq(Seq2SeqConfig(**SIZES)), losses)
