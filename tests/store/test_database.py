import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from toolshake.store.database import StoreError, open_database
from toolshake.store.migrations import create_newest, upgrade
from toolshake.store.schema import REVISION, VERSION_TABLE, metadata


@pytest.mark.parametrize("fill", [create_newest, upgrade])
def test_migrations_and_a_fresh_start_give_the_declared_schema(target, monkeypatch, fill):
    monkeypatch.setattr("toolshake.store.database.create_newest", fill)
    with closing(open_database(target)) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION
        for name, table in metadata.tables.items():
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_several_processes_can_create_it_at_once(target):
    script = (
        "import sys, alembic.command; from toolshake.store.database import open_database\n"
        "print(flush=True); sys.stdin.read(); open_database(sys.argv[1]).close()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    starts = [subprocess.Popen([sys.executable, "-c", script, target], **pipes) for _ in range(3)]
    for start in starts:
        with start.stdout:
            start.stdout.readline()
    for start in starts:
        start.stdin.close()
    assert [start.wait() for start in starts] == [0, 0, 0]


def test_a_newer_format_is_refused(database, target):
    with database.write() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9000'")
    with pytest.raises(StoreError, match="format 9000, newer"):
        open_database(target)


def test_new_files_are_for_their_owner_alone(tmp_path):
    folder = tmp_path / "a ?#%20 folder"
    with closing(open_database(str(folder / "new.db"))):
        assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


def test_a_missing_file_is_not_made_for_a_reader(tmp_path):
    with pytest.raises(StoreError, match=r"no database at .*gone\.db"):
        open_database(str(tmp_path / "gone.db"), create=False)
    assert not list(tmp_path.iterdir())


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        open_database(str(tmp_path))


def test_files_of_others_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("Buy milk.\n" * 50)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE people (name)")
    for file in list(tmp_path.iterdir()):
        before = file.read_bytes()
        with pytest.raises(StoreError, match="not a toolshake database"):
            open_database(str(file))
        assert file.read_bytes() == before


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://me:x@hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2/db",
        "mysql://me:hunter2@127.0.0.1:{port}/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_message_holds_the_password(url):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError) as caught:
            open_database(url.format(port=unheard.getsockname()[1]))
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)
