"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("hash", sa.LargeBinary, primary_key=True),
        sa.Column("used_at", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "exchanges",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("continues", sa.Text),
        sa.Column("state", sa.Text),
        sa.Column("response_id", sa.Text),
        sa.Column("api", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        sa.Column("streamed", sa.Boolean, nullable=False),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("error", sa.Text, nullable=False),
        sa.Column("duration_ms", sa.Double, nullable=False),
        sa.Column("seed", sa.Text),
        sa.Column("applied", sa.Text),
        sa.Column("unchecked", sa.Text),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("repaired", sa.Boolean, nullable=False),
        sa.Column("recovered", sa.Boolean, nullable=False),
        sa.Column("blocked", sa.Boolean, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("request", sa.LargeBinary),
        sa.Column("shaken", sa.LargeBinary),
        sa.Column("answers", sa.LargeBinary),
    )
    op.create_index("exchanges_at", "exchanges", ["at"])
    op.create_index("exchanges_conversation", "exchanges", ["conversation", "at"])
    op.create_index("exchanges_response_id", "exchanges", ["response_id"])
    op.create_index("exchanges_state", "exchanges", ["state", "at"])
    op.create_table(
        "calls",
        sa.Column("exchange", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text),
        sa.Column("flagged", sa.Boolean, nullable=False),
    )
    op.create_index("calls_tool", "calls", ["tool", "at"])
    op.create_table(
        "findings",
        sa.Column("exchange", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("call", sa.Integer),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("undecided", sa.Boolean, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("evidence", sa.Text),
    )
    op.create_index("findings_at", "findings", ["at"])
    op.create_index("findings_rule", "findings", ["rule", "at"])
    op.create_table(
        "samples",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("exchange", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("arm", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("expect", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("parameters", sa.Text),
        sa.Column("picked_distractor", sa.Boolean, nullable=False),
        sa.Column("failure", sa.Text, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("decision", sa.LargeBinary),
        sa.Column("request", sa.LargeBinary),
    )
    op.create_index("samples_at", "samples", ["at"])
    op.create_index("samples_conversation", "samples", ["conversation"])
    op.create_index("samples_exchange", "samples", ["exchange"])
    op.create_table(
        "conversations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("exchanges", sa.BigInteger, nullable=False),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("findings", sa.BigInteger, nullable=False),
        sa.Column("retried", sa.BigInteger, nullable=False),
        sa.Column("distracted", sa.BigInteger, nullable=False),
    )
    op.create_index("conversations_at", "conversations", ["at"])
    op.create_table(
        "threads",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("continues", sa.Text),
        sa.Column("conversation", sa.Text, nullable=False),
    )
    op.create_index("threads_continues", "threads", ["continues"])
    op.create_index("threads_conversation", "threads", ["conversation"])
    op.create_table(
        "tallies",
        sa.Column("hour", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("tool", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("n", sa.BigInteger, nullable=False),
    )
