import pytest

from common.data.corpus import Corpus
from common.data.roc import shgn_split


@pytest.mark.parametrize(("is_copy", "scored"), [(True, range(1, 20)), (False, [99])])
def test_a_copy_of_the_training_file_is_not_all_held_out(write, is_copy, scored):
    lines = [f"Story {n}.\tEnd.\n" for n in range(100)]
    trained_on = Corpus(str(write("a.tsv", "".join(lines))), shgn_split)
    record = trained_on.record(trained_on.training_splits(50, None))
    other = write("b.tsv", "".join(lines[not is_copy :]))
    assert len(Corpus.to_score(str(other), record, shgn_split).read("test")) in scored
