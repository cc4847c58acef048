"""Finds scenarios, checkers and history formats by name, whether built in or installed."""

import sys
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any, Generic, TypeVar

from dsim_traces.errors import UsageError

T = TypeVar("T")


class Registry(Generic[T]):
    """One group of entry points, each of which maps a name to "package.module:attribute".

    The built-in entries are a table of the same form and not the package's metadata, which is
    slow to read and may be stale in a checkout. A plug-in cannot take their names.
    `accept` turns what an entry names into a T, or raises UsageError.
    """

    def __init__(
        self, group: str, built_in: Mapping[str, str], accept: Callable[[str, Any], T]
    ) -> None:
        self.group = group
        self.built_in = built_in
        self._accept = accept
        self._scanned: tuple[list[str], dict[str, list[str]]] | None = None

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *self._installed()]))

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self._installed()

    def target(self, name: str) -> str:
        if name in self.built_in:
            return self.built_in[name]
        first, *others = self._installed()[name]
        if others:
            raise UsageError(
                f"several plug-ins of {self.group} are named {name}: "
                f"{', '.join([first, *others])}. Uninstall all but one"
            )
        return first

    def load(self, name: str) -> T:
        """Imports code, so a name that came from a file must be a built-in one."""
        target = self.target(name)
        if name in self.built_in:
            return self._accept(name, _imported(target))
        try:
            return self._accept(name, _imported(target))
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"the plug-in {name} ({target}, in {self.group}) cannot be loaded: "
                f"{failure_text(error)}"
            ) from None

    def plug_ins(self, warnings: list[str]) -> Iterator[tuple[str, T]]:
        """The installed entries that work. Each of the others adds to `warnings`."""
        for name, targets in self._installed().items():
            if name in self.built_in:
                warnings.append(f"the plug-in {name} ({targets[0]}) is ignored: {name} is built in")
                continue
            try:
                yield name, self.load(name)
            except UsageError as error:
                warnings.append(str(error))

    def _installed(self) -> dict[str, list[str]]:
        """Kept while the import path stays the same, since every run of a search may ask."""
        if self._scanned is None or self._scanned[0] != sys.path:
            self._scanned = list(sys.path), self._scan()
        return self._scanned[1]

    def _scan(self) -> dict[str, list[str]]:
        from importlib.metadata import distributions

        found: dict[str, set[str]] = {}
        for package in distributions():
            try:
                entries = package.entry_points.select(group=self.group)
            except (ValueError, TypeError, OSError):  # Damaged metadata must not hide the rest.
                continue
            for entry in entries:
                found.setdefault(entry.name, set()).add(entry.value.partition("[")[0].strip())
        return {name: sorted(found[name]) for name in sorted(found)}


def failure_text(error: BaseException) -> str:
    """What went wrong in the code of a plug-in or a user, with no traceback."""
    return str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"


def _imported(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(import_module(module.strip()), attribute.strip())
