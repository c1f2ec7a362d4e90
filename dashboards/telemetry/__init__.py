"""Prometheus metrics and OpenTelemetry spans, taken from records on their way to the store."""

from .metrics import Metrics, share_between_workers
from .sink import MeteredSink

__all__ = ["MeteredSink", "Metrics", "share_between_workers"]
