"""Records as the proxy needs them back, to rebuild history that a request leaves out."""

from collections.abc import Sequence

from .database import Database
from .outcomes import store_outcomes
from .reading import load_conversation, load_response
from .record import Exchange, Outcome
from .recorder import Recorder

_COMMIT_TIMEOUT_S = 2.0


class DatabaseArchive:
    def __init__(self, database: Database, recorder: Recorder) -> None:
        self._database = database
        self._recorder = recorder

    def commit(self) -> bool:
        return self._recorder.flush(_COMMIT_TIMEOUT_S)

    def store_outcomes(self, outcomes: Sequence[Outcome]) -> int:
        return store_outcomes(self._database, outcomes)

    def response(self, response_id: str) -> Exchange | None:
        return load_response(self._database, response_id)

    def conversation(self, conversation: str) -> list[Exchange]:
        return load_conversation(self._database, conversation)
