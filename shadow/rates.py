"""A share of observations, with an interval clustered by conversation."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..wire import Obj
from .stats import Cluster, Interval, clustered_mean

# With fewer conversations than this, the interval is too wide to show any but a gross effect.
ENOUGH_CONVERSATIONS = 30


@dataclass(frozen=True, slots=True)
class Rate:
    """`count` of `n` samples, with a 95% interval clustered by conversation."""

    count: int
    n: int
    conversations: int
    ci: Interval | None

    @property
    def rate(self) -> float | None:
        return self.count / self.n if self.n else None

    def to_json(self) -> Obj:
        return {
            "count": self.count,
            "n": self.n,
            "rate": self.rate,
            "ci": listed(self.ci),
            "conversations": self.conversations,
        }


def rate_of(observations: Iterable[tuple[str, bool]]) -> Rate:
    """Each observation is a conversation, and whether it counts."""
    groups = clusters(observations)
    estimate = clustered_mean(groups, lowest=0.0)
    if estimate is None:
        return Rate(0, 0, 0, None)
    count, n = (round(sum(column)) for column in zip(*groups, strict=True))
    return Rate(count, n, estimate.clusters, estimate.ci)


def clusters(values: Iterable[tuple[str, float]]) -> list[Cluster]:
    groups: dict[str, Cluster] = {}
    for conversation, value in values:
        total, size = groups.get(conversation, (0.0, 0))
        groups[conversation] = total + value, size + 1
    return list(groups.values())


def listed(interval: Interval | None) -> list[float] | None:
    return list(interval) if interval else None
