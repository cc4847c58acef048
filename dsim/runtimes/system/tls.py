"""Takes the place of OpenSSL's connection object, with records that are plain text.

A record is a header, such as `TLS data  00005 `, and that many bytes. The client says `hello` and
the server says `agree`, so a handshake takes one round trip, as in TLS 1.3.
"""

import _socket
import json
import re
import ssl
import weakref
from contextlib import suppress
from typing import Any, Protocol

_HEADER = re.compile(rb"TLS (hello|agree|data |close) (\d{5}) ")
_HEADER_BYTES = 16
_MAX_RECORD_BYTES = 16_384
_CIPHER = ("TLS_AES_256_GCM_SHA384", "TLSv1.3", 256)
# Where a context keeps what it offers by ALPN, which OpenSSL does not give back.
PROTOCOLS = "_dsim_protocols"


def _error(kind: type[ssl.SSLError], code: int, text: str, reason: str | None = None) -> Exception:
    error: Any = kind(code, f"[SSL: {reason}] {text}" if reason else text)
    error.library, error.reason = reason and "SSL", reason
    return error  # type: ignore[no-any-return]


def _wants_to_read() -> Exception:
    text = "The operation did not complete (read)"
    return _error(ssl.SSLWantReadError, ssl.SSL_ERROR_WANT_READ, text)


def _not_tls() -> Exception:
    text = "the other end does not speak TLS"
    return _error(ssl.SSLError, ssl.SSL_ERROR_SSL, text, "WRONG_VERSION_NUMBER")


class Carrier(Protocol):
    def receive(self, most: int) -> bytes: ...

    def send(self, data: bytes) -> int: ...

    def unwrapped(self) -> object: ...


class OverSocket:
    def __init__(self, sock: Any) -> None:
        self.unwrapped: Any = weakref.ref(sock)

    def receive(self, most: int) -> bytes:
        try:
            return _socket.socket.recv(self.unwrapped(), most)
        except BlockingIOError:
            raise _wants_to_read() from None

    def send(self, data: bytes) -> int:
        try:
            return _socket.socket.send(self.unwrapped(), data)
        except BlockingIOError:
            text = "The operation did not complete (write)"
            raise _error(ssl.SSLWantWriteError, ssl.SSL_ERROR_WANT_WRITE, text) from None


class OverMemory:
    def __init__(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def receive(self, most: int) -> bytes:
        if not self._incoming.pending and not self._incoming.eof:
            raise _wants_to_read()
        return self._incoming.read(most)

    def send(self, data: bytes) -> int:
        return self._outgoing.write(data)

    def unwrapped(self) -> None:
        return None


class Connection:
    """Any method may be cut short because it would block, and is then called again."""

    session = None
    session_reused = False

    def __init__(
        self, context: Any, carrier: Carrier, server_side: bool, name: str | None, owner: object
    ) -> None:
        self.context, self.server_side, self.server_hostname = context, bool(server_side), name
        self._carrier, self._owner = carrier, weakref.ref(owner or self)
        self._arriving = self._unread = self._unsent = b""
        self._protocol: str | None = None
        self._has_greeted = self._is_agreed = self._is_writing = False
        self._has_closed = self._peer_has_closed = False

    def do_handshake(self) -> None:
        if not self._has_greeted:
            if self.server_side:
                self._answer(*self._greeting(b"hello"))
            else:
                self._greet(b"hello", [self.server_hostname, self._offered()])
        if not self._is_agreed:
            self._flush()
            if not self.server_side:
                (self._protocol,) = self._greeting(b"agree")
            self._is_agreed = True

    def write(self, data: Any) -> int:
        self.do_handshake()
        whole = bytes(memoryview(data))
        if self._has_closed:
            text = "protocol is shutdown"
            raise _error(ssl.SSLError, ssl.SSL_ERROR_SSL, text, "PROTOCOL_IS_SHUTDOWN")
        if not self._is_writing:  # As OpenSSL demands, a second try brings the same data.
            self._is_writing = True
            for start in range(0, len(whole), _MAX_RECORD_BYTES):
                self._queue(b"data ", whole[start : start + _MAX_RECORD_BYTES])
        self._flush()
        self._is_writing = False
        return len(whole)

    def read(self, size: int, buffer: Any = None) -> bytes | int:
        view = None if buffer is None else memoryview(buffer).cast("B")
        if view is not None:
            size = size if 0 < size <= len(view) else len(view)
        elif size < 0:
            raise ValueError("size should not be negative")
        self.do_handshake()
        while size and not self._unread and not self._peer_has_closed:
            self._take_record()
        if size and not self._unread and self._has_closed:
            text = "TLS/SSL connection has been closed (EOF)"
            raise _error(ssl.SSLZeroReturnError, ssl.SSL_ERROR_ZERO_RETURN, text)
        data, self._unread = self._unread[:size], self._unread[size:]
        if view is None:
            return data
        view[: len(data)] = data
        return len(data)

    def shutdown(self) -> object:
        if not self._has_closed:
            self._has_closed = True
            self._queue(b"close", b"")
        self._flush()
        while not self._peer_has_closed:
            self._take_record()
        return self._carrier.unwrapped()

    def pending(self) -> int:
        return len(self._unread)

    def getpeercert(self, binary: bool = False) -> object:
        """Made up, and valid for whatever name the client asked for."""
        if not self._is_agreed:
            raise ValueError("handshake not done yet")
        is_checked = self.context.verify_mode != ssl.CERT_NONE
        if self.server_side and not is_checked:
            return None
        if binary:
            return b"a simulated certificate"
        name = self.server_hostname or "simulated"
        kind = "IP Address" if re.fullmatch(r"[\d.]+|.*:.*", name) else "DNS"
        members = {"subject": ((("commonName", name),),), "subjectAltName": ((kind, name),)}
        return members if is_checked else {}

    def selected_alpn_protocol(self) -> str | None:
        return self._protocol

    def cipher(self) -> tuple[str, str, int] | None:
        return _CIPHER if self._is_agreed else None

    def shared_ciphers(self) -> list[tuple[str, str, int]] | None:
        return [_CIPHER] if self.server_side and self._is_agreed else None

    def version(self) -> str | None:
        return _CIPHER[1] if self._is_agreed else None

    def compression(self) -> None:
        return None

    def get_channel_binding(self, cb_type: str = "tls-unique") -> bytes | None:
        return bytes(48) if self._is_agreed else None

    def verify_client_post_handshake(self) -> None:
        return None

    def get_unverified_chain(self) -> list[object]:
        return []

    get_verified_chain = get_unverified_chain

    def _offered(self) -> list[str]:
        return list(getattr(self.context, PROTOCOLS, ()))

    def _answer(self, name: str | None, offered: list[str]) -> None:
        callback = self.context.sni_callback
        if callback is not None and callback(self._owner(), name, self.context) is not None:
            raise _error(ssl.SSLError, ssl.SSL_ERROR_SSL, "callback failed", "CALLBACK_FAILED")
        self._protocol = next((each for each in self._offered() if each in offered), None)
        self._greet(b"agree", [self._protocol])

    def _greet(self, kind: bytes, members: list[object]) -> None:
        self._has_greeted = True
        # The empty line makes a plain HTTP server answer, as it would to a real hello.
        self._queue(kind, json.dumps(members).encode() + b"\r\n\r\n")

    def _greeting(self, wanted: bytes) -> Any:
        kind, body = self._next_record()
        if kind == wanted:
            with suppress(ValueError):
                return json.loads(body)
        raise _not_tls()

    def _queue(self, kind: bytes, body: bytes) -> None:
        self._unsent += b"TLS %s %05d %s" % (kind, len(body), body)

    def _flush(self) -> None:
        while self._unsent:
            sent = self._carrier.send(self._unsent)
            self._unsent = self._unsent[sent:]

    def _take_record(self) -> None:
        kind, body = self._next_record()
        if kind not in (b"data ", b"close"):
            raise _not_tls()
        self._unread += body
        self._peer_has_closed = kind == b"close"

    def _next_record(self) -> tuple[bytes, bytes]:
        """Takes no byte beyond the record, so that `select` still sees the next."""
        self._fill(_HEADER_BYTES)
        if (header := _HEADER.match(self._arriving)) is None:
            raise _not_tls()
        self._fill(_HEADER_BYTES + int(header[2]))
        body, self._arriving = self._arriving[_HEADER_BYTES:], b""
        return header[1], body

    def _fill(self, size: int) -> None:
        while len(self._arriving) < size:
            if not b"TLS ".startswith(self._arriving[:4]):
                raise _not_tls()
            if not (more := self._carrier.receive(size - len(self._arriving))):
                text = "EOF occurred in violation of protocol"
                raise _error(
                    ssl.SSLEOFError, ssl.SSL_ERROR_EOF, text, "UNEXPECTED_EOF_WHILE_READING"
                )
            self._arriving += more
