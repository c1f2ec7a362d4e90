"""The numbered changes to the schema. Each must run on SQLite and on Postgres.

A version uses nothing of the package, so that no later change alters what it does.
"""

import threading
from pathlib import Path

from sqlalchemy import Connection

from ..schema import VERSION_TABLE

# Alembic keeps the running migration in a global.
_running = threading.Lock()


def upgrade(connection: Connection) -> None:
    """Bring the schema to the newest revision."""
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _running:
        command.upgrade(config, "head")
