"""Whether spans are wanted. OpenTelemetry is imported only if they are."""

import os
from typing import TYPE_CHECKING

import structlog

if TYPE_CHECKING:
    from .spans import Spans

log = structlog.get_logger()


def open_spans(endpoint: str = "") -> "Spans | None":
    """`endpoint` is a collector's base URL, and wins over the standard variables."""
    if _variable("OTEL_SDK_DISABLED") == "true":
        return None
    if not endpoint:
        exporters = _variable("OTEL_TRACES_EXPORTER") or "otlp"
        if not _otlp("ENDPOINT") or "otlp" not in exporters:
            return None
        if _otlp("PROTOCOL") == "grpc":
            log.warning("spans are off: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, not grpc")
            return None
    from .spans import Spans

    url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces" if endpoint else None
    return Spans(url)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _otlp(name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")
