from collections import Counter
from urllib.parse import parse_qsl, urlsplit

from hypothesis import given
from hypothesis import strategies as st

from toolshake.dashboards.site.charts import bar_chart, ceiling
from toolshake.dashboards.site.filters import read_filters, stamp

NOW = 1_800_000_123.5


def test_the_default_is_the_last_day_unless_that_is_all_or_nothing():
    def chosen(first_ago, last_ago):
        return read_filters("", {}, (NOW - first_ago, NOW - last_ago), NOW).range

    assert (chosen(1e6, 5), chosen(600, 5), chosen(1e6, 1e5)) == ("24h", "all", "all")
    assert read_filters("", {"range": "1H"}, None, NOW).step == 60


@given(st.integers(0, 2 * 10**9), st.integers(0, 30).flatmap(lambda n: st.integers(1, 2**n)))
def test_a_bar_links_to_exactly_its_own_period(start, length):
    filters = read_filters("", {"from": stamp(start), "to": stamp(start + length)}, None, NOW)
    at = filters.selection.start
    chart = bar_chart(filters, {at: Counter(calls=3)}, "calls")
    assert 1 / chart.width < 63
    query = dict(parse_qsl(urlsplit(chart.bars[0].link).query))
    linked = read_filters("", query, None, NOW).selection
    end = min(at // filters.step * filters.step + filters.step, filters.selection.end)
    assert (linked.start, linked.end) == (at, end)


@given(st.integers(0, 10**12))
def test_an_axis_holds_its_highest_bar_and_halves_evenly(n):
    assert n <= ceiling(n) <= max(2, 2 * n)
    assert ceiling(n) % 2 == 0
