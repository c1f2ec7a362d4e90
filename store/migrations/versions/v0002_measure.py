"""Agreement among controls, turn depth, consensus and the outcomes of trials."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("samples", sa.Column("camp", sa.Integer))
    op.add_column("samples", sa.Column("did_both", sa.Boolean))
    op.add_column("exchanges", sa.Column("turn", sa.Integer))
    op.add_column("exchanges", sa.Column("consensus", sa.Text))
    op.add_column(
        "conversations", sa.Column("polled", sa.BigInteger, nullable=False, server_default="0")
    )
    op.create_table(
        "outcomes",
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("task", sa.Text, primary_key=True),
        sa.Column("trial", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("passed", sa.Boolean, nullable=False),
    )
