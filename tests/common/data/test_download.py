import gzip
import io
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from common.base.errors import UserError
from common.data import writing_prompts
from common.data.corpus import Corpus
from common.data.download import download, is_whole_gzip

BODY = gzip.compress(random.Random(0).randbytes(3000))


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Downloads from a server that misbehaves in the given ways, one a request."""
    faults, starts, over = [], [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault = faults.pop(0) if faults else None
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            starts.append(start)
            if isinstance(fault, int):
                return self.send_error(fault)
            version = "old" if fault == "old version" else "new"
            if fault == "no ranges" or self.headers.get("If-Range", version) != version:
                start = 0
            body = {"page": b"<html>Busy</html>", "old version": BODY[::-1], "wrong": BODY[::-1]}
            body = body.get(fault, BODY)[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Type", "text/html" if fault == "page" else "application/gzip")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Range", f"bytes {start}-{len(BODY) - 1}/{len(BODY)}")
            self.send_header("ETag", version)
            self.end_headers()
            self.wfile.write(body[:500] if fault in ("cut", "stall", "old version") else body)
            if fault == "stall":
                over.wait()

    def fetch(*given):
        faults[:], starts[:] = given, []
        download(
            f"http://127.0.0.1:{server.server_port}/x", tmp_path / "x", is_whole_gzip, "Advice."
        )
        assert (tmp_path / "x").read_bytes() == BODY
        return starts

    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("common.data.download.TIMEOUT", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield fetch
        over.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut", "stall"], [0, 500, 1000]),
        (["cut"] * 6, [0, 500, 1000, 1500, 2000, 2500, 3000]),
        (["cut", "page", 503], [0, 500, 500, 500]),
        (["cut", "no ranges"], [0, 500]),
        (["old version"], [0, 500]),
        (["cut", 416], [0, 500, 0]),
        (["wrong"], [0, 0]),
    ],
)
def test_a_download_goes_on_from_where_it_broke_off(fetch, faults, starts):
    assert fetch(*faults) == starts


@pytest.mark.parametrize(
    ("faults", "message"),
    [(["page"] * 9, "a web page"), (["wrong"] * 9, "expected content"), ([404], "404")],
)
def test_a_failure_names_its_cause_and_leaves_no_file(fetch, tmp_path, faults, message):
    with pytest.raises(UserError, match=f"could not download .*{message}.* Advice"):
        fetch(*faults)
    assert not (tmp_path / "x").exists()


def test_the_next_command_resumes(fetch):
    with pytest.raises(UserError):
        fetch("cut", 403)
    assert fetch() == [500]


def test_writing_prompts_is_cut_from_its_validation_and_test_sets(server, write, monkeypatch):
    archive, counts = io.BytesIO(), {"train": 1, "valid": 3, "test": 2}
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for split, count in counts.items():
            text = "".join(f"{split} {n} <newline> * * <newline> End .\n" for n in range(count))
            file = write(f"unpacked/{split}.wp_target", text)
            tar.add(file, f"writingPrompts/{file.name}")
    write("served/wp.tar.gz", archive.getvalue())
    monkeypatch.setattr(writing_prompts, "URL", f"{server}/wp.tar.gz")

    def read(path, split):
        return [x.sentences for x in Corpus(path, writing_prompts.paper_split).read(split)]

    assert read(str(file.parent), "train") == [("train 0", "* * End .")]
    monkeypatch.setattr(writing_prompts, "SIZES", {"train": 3, "val": 1, "test": 1})
    for path in (None, str(file.parent)):
        firsts = [[story[0] for story in read(path, split)] for split in ("train", "val", "test")]
        assert firsts == [["valid 0", "valid 1", "valid 2"], ["test 0"], ["test 1"]]
