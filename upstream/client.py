"""The HTTP client for models. It follows no redirect, keeps no cookie and decodes nothing."""

import asyncio
import io
import os
import socket
import ssl
from collections.abc import AsyncIterable
from contextlib import suppress
from functools import partial
from typing import Self

import aiohttp
from yarl import URL

from ..wire import Reply, Request, WireError
from ..wire.api import error_message
from ..wire.codings import Decoder
from ..wire.jsonio import as_obj, loads
from .errors import Model, UpstreamError
from .target import Target

_CONNECT_TIMEOUT_S = 10.0
_LINGER_S = 1.0
_MAX_ANSWER_BYTES = 64 * 2**20
_FAILURES = (aiohttp.ClientError, OSError, TimeoutError, aiohttp.http.HttpProcessingError)


class Response:
    """An upstream's answer, read as it arrives. Close it: that also cancels an unfinished one."""

    def __init__(self, raw: aiohttp.ClientResponse, target: Target, silence_s: float) -> None:
        self._raw = raw
        self._silence_s = silence_s
        self._lingers = False
        self.target = target
        self.status = raw.status
        self.raw_headers = raw.raw_headers

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def ended(self) -> bool:
        return self._raw.content.at_eof()

    def header(self, name: str) -> str:
        return self._raw.headers.get(name, "")

    async def read(self) -> bytes:
        """The next bytes, or none at the end. Raises `UpstreamError` if the body breaks off."""
        try:
            return await self._raw.content.readany()
        except _FAILURES as error:
            raise _explain(error, self.target, self._silence_s) from None

    async def read_decoded(self, limit_bytes: int = _MAX_ANSWER_BYTES) -> bytes:
        """All of the body, uncompressed."""
        chunks: list[bytes] = []
        try:
            decoder = Decoder(self.header("content-encoding"), limit_bytes)
            while chunk := await self.read():
                chunks.append(decoder.feed(chunk))
        except WireError as error:
            raise UpstreamError(f"the upstream's reply can't be read: {error}") from None
        return b"".join(chunks)

    def refusal(self, body: bytes) -> UpstreamError:
        """This answer, which has an error status, as an exception."""
        said = " ".join(body[:2000].decode(errors="replace").split())
        with suppress(WireError):
            said = error_message(as_obj(loads(body))) or said
        message = f"the upstream answered {self.status}: {self.target.scrub(said)[:300]}"
        return UpstreamError(message.rstrip(": "), self.status, self._retry_after_s())

    def linger(self) -> None:
        """All that matters has been read. Closing now waits a little, to save the connection."""
        self._lingers = True

    def close(self) -> None:
        if self._lingers and not self.ended:
            asyncio.get_running_loop().call_later(_LINGER_S, self._raw.release)
        else:
            self._raw.release()

    def _retry_after_s(self) -> float | None:
        for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            with suppress(ValueError):
                if 0 <= (seconds := float(self.header(name)) / per_second) < 86_400:
                    return seconds
        return None


class Client:
    """One pool of connections. There is no total timeout, only `silence_s` without a byte."""

    def __init__(self, *, silence_s: float = 600.0, ca_bundle: str | None = None) -> None:
        self._silence_s = silence_s
        self._tls = _tls_context(ca_bundle)
        self._session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def open(
        self, method: str, target: Target, body: bytes | AsyncIterable[bytes] | None
    ) -> Response:
        """Send a request and wait for the answer's headers. Raises `UpstreamError`."""
        # aiohttp's own timer starts only once the body is sent, which a stalled server prevents.
        deadline_s = None if isinstance(body, AsyncIterable) else self._silence_s
        try:
            async with asyncio.timeout(deadline_s):
                raw = await self._pool().request(
                    method,
                    URL(target.url, encoded=True),
                    headers=target.outgoing_headers(),
                    data=_pieces(body) if isinstance(body, bytes) and len(body) > 2**20 else body,
                    allow_redirects=False,
                    proxy=target.endpoint.proxy,
                )
        except _FAILURES as error:
            raise _explain(error, target, self._silence_s) from None
        return Response(raw, target, self._silence_s)

    async def open_socket(
        self, target: Target, protocols: list[str]
    ) -> aiohttp.ClientWebSocketResponse:
        try:
            return await self._pool().ws_connect(
                URL(target.url, encoded=True),
                headers=target.outgoing_headers(),
                protocols=protocols,
                max_msg_size=0,
                proxy=target.endpoint.proxy,
            )
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            raise UpstreamError(
                f"the upstream refused the WebSocket: {error.status}", status
            ) from None
        except _FAILURES as error:
            raise _explain(error, target, self._silence_s) from None

    async def ask(self, target: Target, request: Request) -> Reply:
        """The model's whole reply. Raises `UpstreamError` unless there is one to judge."""
        response = await self.open("POST", target.for_new_body(), request.encode())
        try:
            body = await response.read_decoded()
        finally:
            response.close()
        if not response.ok:
            raise response.refusal(body)
        reply = request.api.read(body)
        if reply.error or reply.unread:
            raise UpstreamError(target.scrub(reply.error or reply.unread)[:300])
        return reply

    def model(self, target: Target) -> Model:
        return partial(self.ask, target)

    def _pool(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=30),
                timeout=aiohttp.ClientTimeout(
                    total=None, sock_connect=_CONNECT_TIMEOUT_S, sock_read=self._silence_s
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                max_line_size=65_536,
                max_field_size=65_536,
            )
        return self._session


def _pieces(body: bytes) -> aiohttp.BytesIOPayload:
    """A large body, written in steps so that other requests get their turn."""
    return aiohttp.BytesIOPayload(io.BytesIO(body), disposition=None)


def _tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()  # reads SSL_CERT_FILE and SSL_CERT_DIR
    if bundle := ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE"):
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise ValueError(f"can't read the CA bundle {bundle}: {error.strerror}") from None
    context.set_alpn_protocols(["http/1.1"])
    return context


def _explain(error: BaseException, target: Target, silence_s: float) -> UpstreamError:
    """Our own words: aiohttp's quote the URL, whose query may hold a key."""
    where = f"the upstream {target.endpoint}"
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return UpstreamError(f"{where} took no connection in {_CONNECT_TIMEOUT_S:g} s", 504)
    if isinstance(error, TimeoutError):
        return UpstreamError(f"{where} sent nothing for {silence_s:g} s", 504)
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return UpstreamError(f"the HTTP proxy did not connect us to {where}")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return UpstreamError(f"the certificate of {where} is not trusted; see --ca-bundle")
    if isinstance(error, aiohttp.ClientSSLError):
        return UpstreamError(f"the TLS handshake with {where} failed")
    if isinstance(error, aiohttp.ClientConnectorError):
        unknown_host = isinstance(error.os_error, socket.gaierror)
        cause = "unknown host" if unknown_host or not error.errno else os.strerror(error.errno)
        return UpstreamError(f"can't connect to {where}: {cause.lower()}")
    if isinstance(error, aiohttp.ClientResponseError):
        return UpstreamError(f"{where} did not answer in HTTP")
    return UpstreamError(f"{where} closed the connection before its reply ended")
