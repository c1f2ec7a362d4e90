"""HTTP content codings, decoded piece by piece and never past a limit."""

import zlib
from collections.abc import Callable
from typing import Any

import brotli  # pyright: ignore[reportMissingTypeStubs]
import zstandard

from .jsonio import WireError

KNOWN = ("identity", "gzip", "x-gzip", "deflate", "br", "zstd")

_brotli: Any = brotli
# zstd has no cap on output, but a few bytes of input give at most one block of 128 KiB.
_ZSTD_STEP = 256


class TooLargeError(WireError):
    def __init__(self, limit_bytes: int) -> None:
        super().__init__(f"the body is over the limit of {limit_bytes / 2**20:g} MiB (max_body_mb)")


class Decoder:
    """Undoes a `content-encoding`. Raises `WireError` on broken or oversized input."""

    def __init__(self, encoding: str, limit_bytes: int) -> None:
        names = [name for part in encoding.lower().split(",") if (name := part.strip())]
        if unknown := [name for name in names if name not in KNOWN]:
            raise WireError(f"unknown content-encoding {unknown[0][:20]!r}")
        self._stages = [_stage(name) for name in reversed(names) if name != "identity"]
        self._limit = limit_bytes
        self._room = limit_bytes

    def feed(self, data: bytes) -> bytes:
        for stage in self._stages:
            try:
                data = stage(data, self._limit + 1) if data else data
            except (zlib.error, zstandard.ZstdError, _brotli.error):
                raise WireError("the compressed body is broken") from None
            if len(data) > self._limit:
                break
        self._room -= len(data)
        if self._room < 0:
            raise TooLargeError(self._limit)
        return data


def _stage(name: str) -> Callable[[bytes, int], bytes]:
    if name == "br":
        state = _brotli.Decompressor()
        return lambda data, room: state.process(data, output_buffer_limit=room)
    return _Zstd().feed if name == "zstd" else _Zlib().feed


class _Zlib:
    def __init__(self) -> None:
        self._state: Any = None

    def feed(self, data: bytes, room: int) -> bytes:
        out = b""
        while data and len(out) < room:
            if self._state is None or self._state.eof:  # gzip may come in several members
                has_header = data[0] == 0x1F or data[0] & 0x0F == 8
                self._state = zlib.decompressobj(47 if has_header else -15)
            out += self._state.decompress(data, room - len(out))
            data = self._state.unused_data
        return out


class _Zstd:
    def __init__(self) -> None:
        self._state = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def feed(self, data: bytes, room: int) -> bytes:
        out = bytearray()
        for at in range(0, len(data), _ZSTD_STEP):
            out += self._state.decompress(data[at : at + _ZSTD_STEP])
            if len(out) >= room:
                break
        return bytes(out)
