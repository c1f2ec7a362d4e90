"""The numbered changes to the schema. Each must run on SQLite and on Postgres."""

import threading
from pathlib import Path

from sqlalchemy import Connection

from ..schema import VERSION_TABLE
from ..trends import recount

# Alembic keeps the running migration in a global.
_running = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Bring the schema to the newest revision."""
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    # Alembic loads each version by its path, so what one needs from the package is handed to it.
    handed = {"connection": connection, "version_table": VERSION_TABLE, "recount": recount}
    config = Config(attributes=handed)
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _running:
        command.upgrade(config, "head")
