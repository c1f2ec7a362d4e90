import hashlib

import pytest

from toolshake.suites.bench.download import DownloadError, fetch
from toolshake.testing.scripted import Raw

CHECKSUM = hashlib.sha256(b"cases").hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_file_is_fetched_once_and_again_if_damaged(model):
    model.play(Raw([b"ca", b"ses"]))
    path = fetch("suite/cases.json", model.url, CHECKSUM)
    assert fetch("suite/cases.json", model.url, CHECKSUM).read_bytes() == b"cases"
    assert len(model.seen) == 1
    path.write_bytes(b"cas")
    assert fetch("suite/cases.json", model.url, CHECKSUM).read_bytes() == b"cases"


@pytest.mark.parametrize(
    ("answer", "said"), [(Raw([b"other"]), "not the pinned"), (Raw([b""], status=404), "404")]
)
def test_a_bad_download_is_named_and_leaves_nothing(model, tmp_path, answer, said):
    model.play(answer)
    with pytest.raises(DownloadError, match=f"cases.json.*{said}.*--data"):
        fetch("cases.json", model.url, CHECKSUM)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
