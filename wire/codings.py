"""HTTP content codings, decoded piece by piece and never past a limit."""

import zlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import brotli  # pyright: ignore[reportMissingTypeStubs]
import zstandard

from .jsonio import LimitError, WireError

KNOWN = ("identity", "gzip", "x-gzip", "deflate", "br", "zstd")

_brotli: Any = brotli
# zstd has no cap on output, but a few bytes of input give at most one block of 128 KiB.
_ZSTD_STEP = 256
# At the end of each member zlib copies the rest of its input.
_ZLIB_STEP = 2**14
_MAX_MEMBERS = 200_000


class TooLargeError(LimitError):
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

    @property
    def whole(self) -> bool:
        """Whether the input so far ends where its compressor ended it."""
        return all(stage.whole for stage in self._stages)

    def feed(self, data: bytes) -> bytes:
        for stage in self._stages:
            try:
                data = stage.feed(data, self._limit + 1) if data else data
            except (zlib.error, zstandard.ZstdError, _brotli.error):
                raise WireError("the compressed body is broken") from None
            if len(data) > self._limit:
                break
        self._room -= len(data)
        if self._room < 0:
            raise TooLargeError(self._limit)
        return data


def _stage(name: str) -> "_Brotli | _Members":
    return _Brotli() if name == "br" else _Zstd() if name == "zstd" else _Zlib()


class _Brotli:
    def __init__(self) -> None:
        self._state = _brotli.Decompressor()

    @property
    def whole(self) -> bool:
        return self._state.is_finished()

    def feed(self, data: bytes, room: int) -> bytes:
        return self._state.process(data, output_buffer_limit=room)


class _Members(ABC):
    """A body may be several gzip members or zstd frames, one after the other."""

    step: ClassVar[int]

    def __init__(self) -> None:
        self._state: Any = None
        self._members = 0

    @property
    def whole(self) -> bool:
        return self._state is not None and self._state.eof

    def feed(self, data: bytes, room: int) -> bytes:
        out: list[bytes] = []
        for at in range(0, len(data), self.step):
            piece = data[at : at + self.step]
            while piece and room > 0:
                if self._state is None or self._state.eof:
                    self._members += 1
                    if self._members > _MAX_MEMBERS:
                        raise LimitError(f"the body is over the limit of {_MAX_MEMBERS:,} frames")
                    self._state = self._open(piece)
                out.append(self._expand(piece, room))
                room -= len(out[-1])
                piece = self._state.unused_data
        return b"".join(out)

    @abstractmethod
    def _open(self, start: bytes) -> Any: ...

    @abstractmethod
    def _expand(self, piece: bytes, room: int) -> bytes: ...


class _Zlib(_Members):
    step = _ZLIB_STEP

    def _open(self, start: bytes) -> Any:
        has_header = start[0] == 0x1F or start[0] & 0x0F == 8
        return zlib.decompressobj(47 if has_header else -15)

    def _expand(self, piece: bytes, room: int) -> bytes:
        return self._state.decompress(piece, room)


class _Zstd(_Members):
    step = _ZSTD_STEP

    def __init__(self) -> None:
        super().__init__()
        self._context = zstandard.ZstdDecompressor()

    def _open(self, start: bytes) -> Any:
        return self._context.decompressobj()

    def _expand(self, piece: bytes, room: int) -> bytes:
        return self._state.decompress(piece)
