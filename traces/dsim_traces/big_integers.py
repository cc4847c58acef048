"""orjson rounds an integer past 64 bits to a float, which would make two values look alike."""

# Translating and then searching finds a run of digits faster than a pattern does.
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def may_have_big_integer(text: bytes) -> bool:
    """Whether it has 19 digits in a row, and so needs the standard parser."""
    return b"0" * 19 in text.translate(DIGITS_TO_ZERO)
