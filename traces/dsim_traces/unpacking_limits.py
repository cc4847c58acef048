"""Bounds what a packed file may unpack to, so that a small file cannot cost much."""

from dsim_traces.errors import InputError

# Real files inflate 5 to 40 times, and deflate itself cannot pass 1,032.
MAX_COMPRESSION_RATIO = 250
ALLOWANCE_BYTES = 64 << 20
# Each line or bracket costs a reader far more than a byte does. Real files have up to 3 for each
# packed byte.
MAX_MARKS_PER_BYTE = 16
ALLOWANCE_MARKS = 500_000

_MARKS = b"\n\r{[(#"


def missing_bytes(text: bytes, packed_bytes: int) -> int:
    """How much larger a writer must make this piece to stay within half of each limit."""
    if 2 * len(text) <= MAX_MARKS_PER_BYTE * packed_bytes:
        return 0
    least = max(
        2 * len(text) // MAX_COMPRESSION_RATIO, 2 * _count_marks(text) // MAX_MARKS_PER_BYTE
    )
    return max(0, least - packed_bytes)


def _count_marks(text: bytes) -> int:
    return len(text) - len(text.translate(None, _MARKS))


class UnpackingLimit:
    """`advice` says how to unpack the file."""

    def __init__(self, name: str, advice: str) -> None:
        self._name = name
        self._advice = advice
        self._bytes_left = ALLOWANCE_BYTES
        self._marks_left = ALLOWANCE_MARKS
        self._is_dense = False

    def expect(self, packed_bytes: int, size_bytes: int) -> None:
        """Packed bytes were read, which give this many."""
        self._bytes_left += MAX_COMPRESSION_RATIO * packed_bytes - size_bytes
        self._marks_left += MAX_MARKS_PER_BYTE * packed_bytes
        # Most text is too short to pass the limit even if it were all marks, and is not counted.
        self._is_dense = size_bytes > MAX_MARKS_PER_BYTE * packed_bytes
        if not self._is_dense:
            self._marks_left -= size_bytes
        if self._bytes_left < 0:
            raise self._error(f"inflates to over {MAX_COMPRESSION_RATIO} times its size")

    def checked(self, text: bytes) -> bytes:
        """`text` is part of what was expected last."""
        if self._is_dense:
            self._marks_left -= _count_marks(text)
            if self._marks_left < 0:
                raise self._error("inflates to far more lines or brackets than it has bytes")
        return text

    def _error(self, cause: str) -> InputError:
        return InputError(self._name, None, f"{cause}. If you trust it, {self._advice} first")
