"""Alembic's entry point. It runs inside the transaction that `store.database` holds."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
