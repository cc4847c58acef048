"""What can be done with a descriptor without waiting, as the bits of Linux's poll(2)."""

import os

READABLE, WRITABLE, FAILED, HUNG_UP, PEER_DONE = 0x1, 0x4, 0x8, 0x10, 0x2000
# These two are reported whether or not they were asked for.
ALWAYS = FAILED | HUNG_UP


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
