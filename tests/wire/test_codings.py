import gzip
import zlib

import brotli
import pytest
import zstandard

from toolshake.wire import WireError
from toolshake.wire.codings import Decoder, TooLargeError

PACKERS = [
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
]


@pytest.mark.parametrize(("name", "pack"), PACKERS)
def test_only_all_of_a_body_is_whole(name, pack):
    packed, decoder = pack(b'{"hello": "world"}' * 40), Decoder(name, 1000)
    decoder.feed(packed[:-1])
    assert not decoder.whole
    decoder.feed(packed[-1:])
    assert decoder.whole


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_flood_of_empty_frames_is_refused(name, pack):
    assert Decoder(name, 1000).feed(pack(b"a") * 1000) == b"a" * 1000
    with pytest.raises(WireError, match="200,000 frames"):
        Decoder(name, 1000).feed(pack(b"") * 10**6)


@pytest.mark.parametrize(("name", "pack"), PACKERS)
def test_a_body_fed_byte_by_byte_comes_out_whole(name, pack):
    data = b'{"hello": "world"}' * 40
    decoder = Decoder(name, len(data))
    assert b"".join(decoder.feed(bytes([byte])) for byte in pack(data)) == data


@pytest.mark.parametrize(("name", "pack"), PACKERS)
def test_a_body_that_swells_past_the_limit_is_refused(name, pack):
    with pytest.raises(TooLargeError, match="1 MiB"):
        Decoder(name, 2**20).feed(pack(bytes(2**23)))


@pytest.mark.parametrize("name", ["gzip", "br", "zstd", "lzma"])
def test_a_broken_body_or_unknown_coding_is_refused(name):
    with pytest.raises(WireError):
        Decoder(name, 1000).feed(b"\xff\xff not compressed at all")
