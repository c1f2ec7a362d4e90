"""Samples summed up: how often the model differs from itself, and how much each perturber adds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..perturbers.shaken import Expect
from ..wire import Obj
from .sample import Sample
from .stats import Cluster, Estimate, Interval, clustered_mean

# With fewer conversations than this, the interval is too wide to show any but a gross effect.
ENOUGH_CONVERSATIONS = 30

_RequestKey: TypeAlias = tuple[str, str]  # conversation, exchange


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
        return {"count": self.count, "n": self.n, "rate": self.rate, "ci": _listed(self.ci)}


@dataclass(frozen=True, slots=True)
class Group:
    """The controls, or the variants of one perturber. Failed samples are in no rate."""

    flips: Rate
    errors: Mapping[str, int]
    failures: Mapping[str, int]
    tokens: int

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    def to_json(self) -> Obj:
        return {
            "n": self.flips.n,
            "flips": self.flips.count,
            "flip_rate": self.flips.rate,
            "flip_rate_ci": _listed(self.flips.ci),
            "conversations": self.flips.conversations,
            "errors": dict(self.errors),
            "failed": self.failed,
            "failures": dict(self.failures),
            "tokens": self.tokens,
        }


@dataclass(frozen=True, slots=True)
class Effect:
    """What one perturber did.

    `excess` and `control` cover the `paired_requests`: those with an answer in both arms. Only a
    perturber that expects `same` has them, and only one that expects a text reply has `met`.
    """

    expect: Expect
    variants: Group
    excess: Estimate | None
    control: Rate
    paired_requests: int
    distractor_picks: Rate
    met: Rate | None

    @property
    def too_small(self) -> bool:
        clusters = self.excess.clusters if self.excess else 0
        if self.expect != "same":
            clusters = (self.met or self.variants.flips).conversations
        return clusters < ENOUGH_CONVERSATIONS

    def to_json(self) -> Obj:
        excess = self.excess
        return {
            **self.variants.to_json(),
            "expect": self.expect,
            "excess": excess.mean if excess else None,
            "ci": list(excess.ci) if excess else None,
            "p_value": excess.p_value if excess else None,
            "too_small": self.too_small,
            "paired_requests": self.paired_requests,
            "paired_conversations": excess.clusters if excess else 0,
            "paired_control": self.control.to_json(),
            "distractor_picks": self.distractor_picks.to_json(),
            "met": self.met.to_json() if self.met else None,
        }


@dataclass(frozen=True, slots=True)
class Consistency:
    requests: int
    conversations: int
    failed: int
    tokens: int
    control: Group
    perturbers: Mapping[str, Effect]

    def to_json(self) -> Obj:
        """A rate or an interval with nothing behind it is null."""
        return {
            "requests": self.requests,
            "conversations": self.conversations,
            "failed": self.failed,
            "tokens": self.tokens,
            "control": {
                **self.control.to_json(),
                "ci": _listed(self.control.flips.ci),
                "too_small": self.control.flips.conversations < ENOUGH_CONVERSATIONS,
            },
            "perturbers": {name: effect.to_json() for name, effect in self.perturbers.items()},
        }


def summarize(samples: Iterable[Sample]) -> Consistency:
    """The figures for these samples. It reads neither their `decision` nor their `request`."""
    everything = list(samples)
    controls = [sample for sample in everything if sample.arm == "control"]
    variants: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in everything:
        if sample.arm == "variant":
            variants[sample.name].append(sample)
    baseline = _by_request(controls)
    return Consistency(
        requests=len({(sample.conversation, sample.exchange) for sample in everything}),
        conversations=len({sample.conversation for sample in everything}),
        failed=sum(bool(sample.failure) for sample in everything),
        tokens=sum(sample.usage.total_tokens for sample in everything),
        control=_group(controls),
        perturbers={name: _effect(variants[name], baseline) for name in sorted(variants)},
    )


def _effect(samples: Sequence[Sample], baseline: Mapping[_RequestKey, list[Sample]]) -> Effect:
    expect = samples[0].expect
    answers = _by_request(sample for sample in samples if sample.expect == "same")
    paired = [key for key in answers if key in baseline]
    # Each request counts once, so an arm that lost samples on some requests isn't biased.
    differences = [
        (key[0], _flip_share(answers[key]) - _flip_share(baseline[key])) for key in paired
    ]
    met = None
    if expect in ("ask", "abstain"):
        # Where the reference was text already, a text reply shows nothing.
        met = _rate((s for s in samples if s.tool), lambda s: s.error == "wrong_mode")
    return Effect(
        expect=expect,
        variants=_group(samples),
        excess=clustered_mean(_clusters(differences)),
        control=_rate((sample for key in paired for sample in baseline[key]), _flipped),
        paired_requests=len(paired),
        distractor_picks=_rate(samples, lambda sample: sample.picked_distractor),
        met=met,
    )


def _group(samples: Sequence[Sample]) -> Group:
    errors = Counter(str(s.error) for s in samples if s.error and not s.failure)
    failures = Counter(sample.failure for sample in samples if sample.failure)
    return Group(
        _rate(samples, _flipped),
        dict(errors.most_common()),
        dict(failures.most_common()),
        sum(sample.usage.total_tokens for sample in samples),
    )


def _rate(samples: Iterable[Sample], counts: Callable[[Sample], bool]) -> Rate:
    seen = [(sample.conversation, counts(sample)) for sample in samples if not sample.failure]
    estimate = clustered_mean(_clusters(seen), lowest=0.0)
    if estimate is None:
        return Rate(0, 0, 0, None)
    return Rate(sum(hit for _, hit in seen), len(seen), estimate.clusters, estimate.ci)


def _by_request(samples: Iterable[Sample]) -> dict[_RequestKey, list[Sample]]:
    answers: dict[_RequestKey, list[Sample]] = {}
    for sample in samples:
        if not sample.failure:
            answers.setdefault((sample.conversation, sample.exchange), []).append(sample)
    return answers


def _clusters(values: Iterable[tuple[str, float]]) -> Iterable[Cluster]:
    clusters: dict[str, Cluster] = {}
    for conversation, value in values:
        total, size = clusters.get(conversation, (0.0, 0))
        clusters[conversation] = total + value, size + 1
    return clusters.values()


def _flipped(sample: Sample) -> bool:
    return sample.error is not None


def _flip_share(samples: Sequence[Sample]) -> float:
    return sum(map(_flipped, samples)) / len(samples)


def _listed(interval: Interval | None) -> list[float] | None:
    return list(interval) if interval else None
