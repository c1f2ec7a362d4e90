"""The numbered changes to the schema. Each must run on SQLite and on Postgres.

A version uses nothing of the package, so that no later change alters what it does.
"""

import threading
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table

from ..schema import REVISION, VERSION_TABLE, metadata

# Alembic keeps the running migration in a global.
_running = threading.Lock()


def create_newest(connection: Connection) -> None:
    """Fill an empty database as `upgrade` would, without the 10 MiB that Alembic takes."""
    version = Table(
        VERSION_TABLE,
        MetaData(),
        Column("version_num", String(32), nullable=False),
        PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
    )
    metadata.create_all(connection)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISION))


def upgrade(connection: Connection) -> None:
    """Bring the schema to the newest revision."""
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _running:
        command.upgrade(config, "head")
