"""JSON Schema validation that is safe for schemas which arrive with the request."""

from .explain import explain
from .validate import violations

__all__ = ["explain", "violations"]
