import itertools
import os
import time
import uuid
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import make_url

from toolshake.store.database import open_database
from toolshake.store.record import Attempt, Exchange
from toolshake.store.recorder import Recorder
from toolshake.wire import CHAT, Decision


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path):
    """Where to make a fresh database, of each kind."""
    if request.param == "sqlite":
        yield str(tmp_path / "records.db")
        return
    server = os.environ.get("TOOLSHAKE_TEST_POSTGRES")
    if not server:
        pytest.skip("no Postgres: set TOOLSHAKE_TEST_POSTGRES to a server's URL")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
        url = make_url(server).update_query_dict({"options": f"-csearch_path={schema}"})
        yield url.render_as_string(hide_password=False)
        admin.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def database(target):
    with closing(open_database(target)) as opened:
        yield opened


@pytest.fixture
def new_recorder(database):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(Recorder(database, **options)))


@pytest.fixture
def recorder(new_recorder):
    return new_recorder()


@pytest.fixture
def exchange():
    """Makes the record of a request's body and its reply."""
    numbers = itertools.count()

    def make(body=None, reply=None, **fields):
        reply = reply or Decision(text="Hello")
        request = CHAT.request(body or {"messages": [{"role": "user", "content": "Hi"}]})
        defaults = {"request": request, "attempts": [Attempt(reply)], "delivered": reply}
        return Exchange(f"x{next(numbers)}", time.time(), "chat", "/v1", **defaults | fields)

    return make
