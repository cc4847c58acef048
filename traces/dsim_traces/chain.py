"""Canonical JSON, the hash chain, and how a line of a trace carries its hash."""

from hashlib import sha256

import orjson

GENESIS = bytes(32)
CANONICAL = orjson.OPT_SORT_KEYS

# A line is canonical JSON with one member put in front. That member is "hash" on a step and
# "seal" on any other line, so the hashed bytes come back by slicing, with no JSON writer.
STEP_START = b'{"hash":"'
SEALED_START = b'{"seal":"'
SHORT_HASH_BYTES = 4
BODY_OFFSET = len(STEP_START) + 2 * SHORT_HASH_BYTES + len(b'",')


def canonical(value: object) -> bytes:
    return orjson.dumps(value, option=CANONICAL)


def link(previous: bytes, body: bytes) -> bytes:
    """The hash of the step with canonical JSON `body`, after the step with hash `previous`."""
    return sha256(previous + body).digest()


def step_line(body: bytes, digest: bytes) -> bytes:
    return b'{"hash":"%b",%b' % (digest[:SHORT_HASH_BYTES].hex().encode(), body[1:])


def sealed_line(body: bytes) -> bytes:
    """A line outside the chain, which starts with a digest of itself."""
    return b'{"seal":"%b",%b' % (sha256(body).digest()[:SHORT_HASH_BYTES].hex().encode(), body[1:])
