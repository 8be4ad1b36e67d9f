import json

import pytest

from common.bundled import resolve
from common.text.tokenizer import Tokenizer


@pytest.mark.parametrize(("name", "mark"), [("@tiny-bart", "</s>"), ("@tiny-bert", "[SEP]")])
def test_a_special_token_in_text_stays_text(name, mark):
    tokenizer = Tokenizer.from_folder(resolve(name))
    assert tokenizer.end not in tokenizer.encode(f"the {mark} end")


@pytest.mark.parametrize("name", ["@tiny-bart", "@tiny-bert"])
def test_corpus_text_survives_the_round_trip(name):
    tokenizer = Tokenizer.from_folder(resolve(name))
    text = "the boys' dog didn't eat tom's $4.50 t-shirt at 9:30 , sadly !"
    assert (
        tokenizer.decode([*tokenizer.enclose(tokenizer.encode_words(text)), tokenizer.pad]) == text
    )


@pytest.mark.parametrize("name", ["@tiny-bart", "@tiny-bert"])
def test_older_vocabulary_files_give_the_same_ids(name, write, tmp_path):
    tokenizer = Tokenizer.from_folder(resolve(name))
    model = json.loads(tokenizer.to_json())["model"]
    if "merges" in model:
        write("vocab.json", json.dumps(model["vocab"]))
        write("merges.txt", "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in model["merges"]))
    else:
        write("vocab.txt", "\n".join(sorted(model["vocab"], key=model["vocab"].get)))
    text = "Her neighbour's kitten hid."
    assert Tokenizer.from_folder(tmp_path).encode(text) == tokenizer.encode(text)


def test_a_word_vocabulary_has_the_commonest_words():
    texts = ["the dog saw the cat .", "a cat didn't <s> ."]
    tokenizer = Tokenizer.of_words(texts, size=8, min_count=1)
    assert list(map(tokenizer.token_of, range(4, 8))) == [".", "cat", "the", "a"]
    assert tokenizer.spell(tokenizer.encode(" the dog .")) == "the <unk> ."
    assert len(Tokenizer.of_words(texts, None, min_count=2)) == 7
