from contextlib import closing

from alembic import command

from toolshake.dashboards.summary import summarize
from toolshake.shadow import Sample
from toolshake.store import schema
from toolshake.store.database import open_database
from toolshake.store.reading import load_exchange, load_samples
from toolshake.store.record import Consensus
from toolshake.store.recorder import Recorder
from toolshake.store.sql import insert
from toolshake.wire import Usage

BLANK = {str: "", int: 0, float: 0.0, bool: False}


def old_row(table, **fields):
    needed = (c for c in table.columns if not c.nullable and c.server_default is None)
    return {column.name: BLANK[column.type.python_type] for column in needed} | fields


def test_a_database_of_the_first_format_is_read_and_added_to(target, exchange, monkeypatch):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        with closing(open_database(target)) as old, old.write() as connection:
            assert connection.exec_driver_sql("SELECT * FROM toolshake_version").scalar() == "0001"
            for table, fields in (
                (schema.exchanges, {"id": "old", "conversation": "c"}),
                (schema.conversations, {"id": "c", "exchanges": 1}),
                (schema.samples, {"exchange": "old", "arm": "control", "expect": "same"}),
            ):
                insert(connection, table, [old_row(table, **fields)])

    record = exchange(conversation="c", consensus=Consensus(2, False, True, Usage(30, 3)))
    sample = Sample(record.id, "c", "control", error="wrong_mode", camp=1, did_both=False)
    with closing(open_database(target, create=False)) as database:
        with closing(Recorder(database)) as recorder:
            recorder.add_exchange(record)
            recorder.add_samples([sample])
        assert load_exchange(database, "old").consensus is None
        assert load_exchange(database, record.id).consensus == record.consensus
        assert load_samples(database, record.id) == [sample]
        summary = summarize(database)
    assert list(summary.guard_by["turn"]) == ["1", "unknown"]
    assert summary.consistency.agree[2].value == 0.5
    assert list(summary.consensus.values()) == [1, 2, 1, 1, 33]
    assert summary.rates["disagreements"].conversations == 1
