import hashlib
import os
import zipfile

import pytest
from starlette.staticfiles import StaticFiles

from toolshake.proxy.server import serve_in_thread
from toolshake.suites.bench.download import DownloadError
from toolshake.suites.bfcl import published
from toolshake.suites.bfcl.cases import load


def test_the_wheel_comes_from_pips_index_and_is_checked_and_kept(folder, tmp_path, monkeypatch):
    project = tmp_path / "index" / "bfcl-eval"
    project.mkdir(parents=True)
    (project / "index.html").write_text(f'<a href="{published.WHEEL}">{published.WHEEL}</a>')
    with zipfile.ZipFile(project / published.WHEEL, "w") as wheel:
        about, version = f"bfcl_eval-{published.VERSION}.dist-info", published.VERSION
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: bfcl-eval\nVersion: {version}\n"
        )
        for path in folder.rglob("*.json"):
            wheel.write(path, f"bfcl_eval/data/{path.relative_to(folder)}")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    with serve_in_thread(StaticFiles(directory=project.parent, html=True)) as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        with pytest.raises(DownloadError, match="not the pinned"):
            published.load_published(["multiple"])
        checksum = hashlib.sha256((project / published.WHEEL).read_bytes()).hexdigest()
        monkeypatch.setattr(published, "SHA256", checksum)
        assert published.load_published(["multiple"]) == load(folder, ["multiple"])
    assert len(published.load_published(["multiple"])) == 8
