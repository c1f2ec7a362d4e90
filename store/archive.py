"""Records as the proxy needs them back, to rebuild history that a request leaves out."""

from .database import Database
from .reading import load_conversation, load_response
from .record import Exchange
from .recorder import Recorder

_COMMIT_TIMEOUT_S = 2.0


class DatabaseArchive:
    def __init__(self, database: Database, recorder: Recorder) -> None:
        self._database = database
        self._recorder = recorder

    def commit(self) -> bool:
        return self._recorder.flush(_COMMIT_TIMEOUT_S)

    def response(self, response_id: str) -> Exchange | None:
        return load_response(self._database, response_id)

    def conversation(self, conversation: str) -> list[Exchange]:
        return load_conversation(self._database, conversation)
