import json

import pytest
from ml_collections import ConfigDict

from common.base.errors import UserError
from common.data.corpus import Corpus
from common.data.roc import shgn_split
from common.text.reading import Reading


@pytest.mark.parametrize(("is_copy", "scored"), [(True, range(1, 20)), (False, [99])])
def test_a_copy_of_the_training_file_is_not_all_held_out(write, is_copy, scored):
    lines = [f"Story {n}.\tEnd.\n" for n in range(100)]
    trained_on = Corpus(str(write("a.tsv", "".join(lines))), shgn_split)
    record = trained_on.record(trained_on.splits(50, None))
    other = write("b.tsv", "".join(lines[not is_copy :]))
    assert len(Corpus.to_score(str(other), record, shgn_split).read("test")) in scored


def test_a_model_remembers_how_its_corpus_was_read(write):
    text = "n,a,b\n" + "".join(f"{n},Story {n} began.,It ended.\n" for n in range(100))
    data = ConfigDict(dict(path=str(write("a.csv", text)), fields="context=2,ending=3"))
    corpus = Corpus.configured(data, shgn_split)
    record = json.loads(json.dumps(corpus.record(corpus.splits(None, None))))

    def scored(path, *settings):
        stories = Corpus.to_score(path, record, shgn_split, Reading(*settings)).read("test")
        return [story.sentences for story in stories]

    own = scored(None)
    assert 0 < len(own) < 20 and own[0][1] == "It ended."
    assert scored(write("moved.csv", text)) == own
    assert scored(write("other.tsv", "Go.\tRun.\tStop.")) == [("Go.", "Run.", "Stop.")]
    assert scored(write("other.csv", "x,y\n1,Go. Run."), "text=y") == [("Go.", "Run.")]


def test_a_doubt_in_training_names_the_config_key(write):
    data = ConfigDict(dict(path=str(write("a.csv", "n,body\n1,Go. Run."))))
    with pytest.raises(UserError, match=r"pass --config\.data\.fields text=body"):
        Corpus.configured(data, shgn_split).splits(None, None)
