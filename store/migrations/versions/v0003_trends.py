"""Counts over time for the dashboard, and what enforcing would have done."""

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"

_MEASURES = (
    *("exchanges", "calls", "findings", "undecided", "repaired", "recovered", "blocked"),
    *("unchecked", "failed", "observed"),
    *("would_stop", "would_repair", "would_unsure", "would_warn"),
)
_BLOCKING = """EXISTS (
    SELECT 1 FROM findings f WHERE f.exchange = exchanges.id AND f.action = 'block' AND EXISTS (
        SELECT 1 FROM calls c WHERE c.exchange = f.exchange AND c.attempt = f.attempt
    ) AND f.rule {} IN ('unknown-tool', 'unparseable-arguments', 'schema-violation')
)"""
# Whether an earlier call could have been repaired was never worked out.
_FORECAST = f"""UPDATE exchanges SET forecast = CASE
    WHEN {_BLOCKING.format("")} THEN 'unsure'
    WHEN {_BLOCKING.format("NOT")} THEN 'stop'
    ELSE 'warn'
END WHERE mode != 'enforce' AND id IN (SELECT exchange FROM findings)"""


def upgrade() -> None:
    op.add_column("exchanges", sa.Column("forecast", sa.Text))
    op.create_index("exchanges_tag", "exchanges", ["tag", "at"])
    op.create_index("tallies_kind", "tallies", ["kind", "hour"])
    trends = op.create_table(
        "trends",
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("rule", "tool", "model", "tag")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _MEASURES),
    )
    op.execute(_FORECAST)
    names = trends.columns.keys()
    for span in (60, 3600):
        counted = context.config.attributes["recount"](span, sa.true()).subquery()
        op.execute(trends.insert().from_select(names, sa.select(counted)))
    op.create_index("trends_scope", "trends", ["span", "rule", "tool", "at"])
