import pytest

from toolshake.suites.journal import Journal, JournalError


def test_survives_a_cut_at_any_byte(tmp_path):
    path = tmp_path / "journal"
    with Journal("run", 1, path) as journal:
        journal.put("a", "\ud800")
        journal.put("b", [2])
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        with Journal("run", 1, path) as journal:
            assert journal.resumed == max((whole[: size + 1]).count(b"\n") - 1, 0)
            found = journal.resumed
            journal.put("c", 3)
        with Journal("run", 1, path) as journal:
            assert (journal.resumed, journal.get("c")) == (found + 1, 3)


def test_is_read_only_by_the_same_unfinished_run(tmp_path):
    path = tmp_path / "journal"
    with Journal("run", 1, path) as journal:
        journal.put("a", 1)
        with pytest.raises(JournalError, match="another run is using"):
            Journal("run", 1, path)
    with pytest.raises(JournalError, match="other input or settings"):
        Journal("run", 2, path)
    with Journal("run", 2, path, fresh=True) as journal:
        assert journal.get("a") is None
        journal.put("a", 2)
        journal.finish()
    assert not path.exists()


def test_leaves_another_kind_of_file_alone(tmp_path):
    path = tmp_path / "notes"
    path.write_text("mine")
    with pytest.raises(JournalError, match="not a journal"):
        Journal("run", 1, path, fresh=True)
    assert path.read_text() == "mine"
    with pytest.raises(JournalError, match="not a plain file"):
        Journal("run", 1, tmp_path)
