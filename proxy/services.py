"""The long-lived parts that every exchange uses."""

import time

from ..perturbers import Shaker
from ..rules import Guard
from ..shadow.runner import Shadows
from ..store.record import Sink
from ..store.threads import Threads
from ..upstream import Client
from .checker import Checker
from .settings import Settings

# Shadows wait while this many live requests are open, and for a while after a live 429.
_BUSY_REQUESTS = 64
_RATE_LIMIT_PAUSE_S = 10.0


class Services:
    """Raises `ValueError` for settings that name something which doesn't exist."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self.settings = settings
        self.sink = sink
        self.router = settings.router()
        self.client = Client(silence_s=settings.timeout_s, ca_bundle=settings.ca_bundle)
        self.checker = Checker(Guard(settings.builtin))
        self.shaker = Shaker(settings.chaos, settings.seed) if settings.chaos else None
        self.threads = Threads()
        self.shadows = Shadows(
            settings,
            seed=settings.seed,
            on_samples=sink.add_samples,
            count=sink.count,
            busy=self._busy,
        )
        self.open_exchanges = 0
        self._limited_until = 0.0

    def note_rate_limit(self) -> None:
        self._limited_until = time.monotonic() + _RATE_LIMIT_PAUSE_S

    def _busy(self) -> bool:
        return self.open_exchanges >= _BUSY_REQUESTS or time.monotonic() < self._limited_until

    async def close(self) -> None:
        await self.client.close()
        self.checker.close()
