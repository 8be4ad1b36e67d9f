import pytest

from common.base.errors import UserError
from common.data import roc
from common.data.corpus import Corpus


@pytest.fixture
def mirror(server, write, monkeypatch):
    blobs = {}
    for split in ("train", "val", "test"):
        for suffix, line in (("post", "{} {}\tb\n"), ("response", "end of {} {}\n")):
            file = write(
                f"served/{split}.{suffix}", "".join(line.format(split, n) for n in range(3))
            )
            blobs[file.name] = roc.git_blob_hash(file.read_bytes())
    for name, value in dict(URL=server, GIT_BLOBS=blobs, ETRICA_VAL=2, ETRICA_TEST=2).items():
        monkeypatch.setattr(roc, name, value)


def test_the_hash_is_gits():
    assert roc.git_blob_hash(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_both_papers_splits_come_from_one_download(mirror):
    def firsts(download, split):
        return [story.sentences[0] for story in Corpus(None, download).read(split)]

    assert firsts(roc.shgn_split, "val") == ["val 0", "val 1", "val 2"]
    assert firsts(roc.etrica_split, "train") == [
        "train 0",
        "train 1",
        "train 2",
        "test 0",
        "test 1",
    ]
    assert firsts(roc.etrica_split, "val") == ["test 2", "val 0"]
    assert firsts(roc.etrica_split, "test") == ["val 1", "val 2"]


def test_a_wrong_file_is_refused_and_not_kept(mirror, write, tmp_path):
    write("served/val.post", "<html>Too many requests</html>")
    with pytest.raises(UserError, match=r"val\.post: it does not have the expected content"):
        roc.shgn_split()
    assert not list(tmp_path.glob("cache/downloads/[!.]*"))


def test_a_failed_download_says_how_to_give_a_path(mirror, tmp_path):
    (tmp_path / "served/train.post").unlink()
    with pytest.raises(UserError, match=r"could not download .* --config\.data\.path="):
        roc.etrica_split()


@pytest.mark.slow
def test_the_pinned_hashes_are_those_of_the_real_files(real_data):
    for name in ("val.post", "val.response", "test.post", "test.response"):
        assert roc.git_blob_hash((real_data / "roc" / name).read_bytes()) == roc.GIT_BLOBS[name]
