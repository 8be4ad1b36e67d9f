import pytest

from common.base.cache import cached_folder


def test_an_interrupted_build_leaves_nothing_and_a_finished_one_is_reused(tmp_path, monkeypatch):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("kind", 1, interrupted)
    assert [file.suffix for file in (tmp_path / "kind").iterdir()] == [".lock"]
    folder = cached_folder("kind", 1, lambda folder: (folder / "whole").touch())
    assert cached_folder("kind", 1, interrupted) == folder
    assert sorted(file.name for file in folder.iterdir()) == [".checksums.json", "whole"]
