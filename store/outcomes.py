"""The outcomes of trials. They skip the recorder's queue, so their sender learns their fate."""

import time
import uuid
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, case, func, select, tuple_
from sqlalchemy.exc import SQLAlchemyError

from .database import Database, StoreError
from .record import Outcome
from .schema import outcomes
from .sql import Row, insert, safe_name

_KEYS_A_STATEMENT = 200
_REPLACE = (
    "DO UPDATE SET at = excluded.at, conversation = excluded.conversation, passed = excluded.passed"
)


def store_outcomes(database: Database, posted: Sequence[Outcome]) -> int:
    """Commit all or none, and return how many trials are new. Raises `StoreError`."""
    rows: dict[tuple[str, str, str], Row] = {}
    for outcome in posted:
        trial = outcome.trial or outcome.conversation or uuid.uuid4().hex
        tag, task, trial = map(safe_name, (outcome.tag, outcome.task, trial))
        rows[tag, task, trial] = {
            "tag": tag,
            "task": task,
            "trial": trial,
            "at": time.time(),
            "conversation": safe_name(outcome.conversation),
            "passed": outcome.passed,
        }
    keys, key = list(rows), tuple_(*outcomes.primary_key.columns)
    new = len(keys)
    try:
        with database.write(alone=True) as connection:
            for start in range(0, len(keys), _KEYS_A_STATEMENT):
                known = key.in_(keys[start : start + _KEYS_A_STATEMENT])
                new -= connection.scalar(select(func.count()).where(known)) or 0
            insert(connection, outcomes, list(rows.values()), _REPLACE)
    except SQLAlchemyError as error:
        raise StoreError(f"can't write {database.name}: {database.explain(error)}") from None
    return new


def load_outcomes(connection: Connection) -> dict[str, dict[str, list[bool]]]:
    """Each task's trials, by tag."""
    column = outcomes.c
    passes = func.count(case((column.passed, 1)))
    query = select(column.tag, column.task, passes, func.count()).group_by(column.tag, column.task)
    tags: defaultdict[str, dict[str, list[bool]]] = defaultdict(dict)
    for tag, task, passed, trials in connection.execute(query):
        tags[tag][task] = [True] * passed + [False] * (trials - passed)
    return dict(sorted(tags.items()))
