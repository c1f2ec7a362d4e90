"""Counts over time for the dashboard, and what enforcing would have done."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# Each counts the exchanges `e` for which it holds in the scope `s`.
_CONDITIONS = {
    "repaired": "e.repaired",
    "recovered": "e.recovered",
    "blocked": "e.blocked",
    "unchecked": "e.unchecked IS NOT NULL",
    "failed": "e.error != '' OR e.status >= 400",
    "observed": "e.mode != 'enforce'",
    "would_stop": "e.forecast = 'stop' AND s.blocking > 0",
    "would_repair": "e.forecast = 'repair' AND s.blocking > 0",
    "would_unsure": "e.forecast = 'unsure' AND s.blocking > 0",
    "would_warn": "e.forecast IS NOT NULL AND s.findings > 0"
    " AND (e.forecast = 'warn' OR s.blocking = 0)",
}
_MEASURES = {
    "exchanges": "1",
    **{name: f"s.{name}" for name in ("calls", "findings", "undecided")},
    **{name: f"CASE WHEN {test} THEN 1 ELSE 0 END" for name, test in _CONDITIONS.items()},
}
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
# A scope is a rule and a tool, of which an empty one stands for any.
_COUNT = """WITH found AS (
    SELECT exchange, rule, tool,
        CASE WHEN action = 'block' THEN 1 ELSE 0 END AS blocking,
        CASE WHEN undecided THEN 1 ELSE 0 END AS undecided
    FROM findings
), part (exchange, rule, tool, calls, findings, blocking, undecided) AS (
    SELECT id, '', '', 0, 0, 0, 0 FROM exchanges
    UNION ALL SELECT exchange, '', '', 1, 0, 0, 0 FROM calls
    UNION ALL SELECT exchange, '', tool, 1, 0, 0, 0 FROM calls WHERE tool != ''
    UNION ALL SELECT exchange, '', '', 0, 1, blocking, undecided FROM found
    UNION ALL SELECT exchange, rule, '', 0, 1, blocking, undecided FROM found
    UNION ALL SELECT exchange, '', tool, 0, 1, blocking, undecided FROM found WHERE tool != ''
    UNION ALL SELECT exchange, rule, tool, 0, 1, blocking, undecided FROM found WHERE tool != ''
), s AS (
    SELECT exchange, rule, tool, SUM(calls) AS calls, SUM(findings) AS findings,
        SUM(blocking) AS blocking, SUM(undecided) AS undecided
    FROM part GROUP BY exchange, rule, tool
)
INSERT INTO trends (span, at, rule, tool, model, tag, {names})
SELECT {span}, CAST(FLOOR(e.at / {span}) AS BIGINT) * {span}, s.rule, s.tool, e.model, e.tag, {sums}
FROM s JOIN exchanges e ON e.id = s.exchange
GROUP BY 2, s.rule, s.tool, e.model, e.tag"""


def upgrade() -> None:
    op.add_column("exchanges", sa.Column("forecast", sa.Text))
    op.create_index("exchanges_tag", "exchanges", ["tag", "at"])
    op.create_index("tallies_kind", "tallies", ["kind", "hour"])
    op.create_table(
        "trends",
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("rule", "tool", "model", "tag")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _MEASURES),
    )
    op.execute(_FORECAST)
    sums = ", ".join(f"SUM({each})" for each in _MEASURES.values())
    for span in (60, 3600):
        op.execute(_COUNT.format(span=span, names=", ".join(_MEASURES), sums=sums))
    op.create_index("trends_scope", "trends", ["span", "rule", "tool", "at"])
