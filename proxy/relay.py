"""Passing an upstream's answer to the agent: byte for byte, each chunk as it arrives."""

from ..upstream import Response
from ..wire.codings import Decoder, TooLargeError
from .agent import Agent, end_to_end


class Copy:
    """The bytes that went by, kept up to a limit so that they can be read afterwards."""

    def __init__(self, encoding: str, limit_bytes: int) -> None:
        self._encoding = encoding
        self._limit = limit_bytes
        self._data: bytearray | None = bytearray()

    def add(self, chunk: bytes) -> None:
        if self._data is not None:
            self._data += chunk
            if len(self._data) > self._limit:
                self._data = None

    def decoded(self) -> bytes:
        """Raises `WireError`."""
        if self._data is None:
            raise TooLargeError(self._limit)
        return decode(bytes(self._data), self._encoding, self._limit)


def decode(data: bytes, encoding: str, limit_bytes: int) -> bytes:
    return Decoder(encoding, limit_bytes).feed(data) if encoding else data


async def relay(response: Response, agent: Agent, copy: Copy | None = None) -> None:
    """Raises `UpstreamError` if the body breaks off, and leaves the agent's reply unfinished."""
    await agent.start(response.status, end_to_end(response.raw_headers))
    while not agent.ended:
        chunk = await response.read()
        if copy is not None:
            copy.add(chunk)
        await agent.write(chunk, last=not chunk or response.ended)
