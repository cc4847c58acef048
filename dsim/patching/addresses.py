"""The real `object.__hash__`, which is kept before any run replaces it."""

from collections.abc import Callable

# It tells living objects apart as `id` does, and is faster, since `id` calls the audit hooks.
address_hash: Callable[[object], int] = object.__hash__
