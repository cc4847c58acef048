"""Keeps compiled code from one boot to the next, since threads know their sites by its identity."""

from functools import lru_cache
from pathlib import Path
from types import CodeType


def code_of_file(path: str) -> CodeType:
    """Python's own cache would miss an edit that is made within a second of the last."""
    return code_of(Path(path).read_bytes(), path)


@lru_cache(maxsize=8_192)
def code_of(source: bytes | str, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)
