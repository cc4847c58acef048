"""What every fault is: a frozen record that turns into its stored form and back."""

from collections.abc import Callable, Mapping, Sequence
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, NoReturn, Self, dataclass_transform

from dsim_traces.plans.schema import HOSTS, NAME, TIME, Member, Role
from dsim_traces.steps import Json

Hosts = tuple[str, ...]

TRIGGER = ("when", "after", "on")
STORED_NAMES = {"length": "for", "senders": "from", "receivers": "to"}
ATTRIBUTES = {stored: name for name, stored in STORED_NAMES.items()}


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Record:
    """Unlike a dataclass, it holds only the members that it was given. Defaults stay on the class.

    So `"one_way": false` is stored again as it was written, and no hash changes.
    """

    members: ClassVar[dict[str, Member]] = {}

    def __init_subclass__(cls) -> None:
        cls.members = cls.members | {
            name: hint.__metadata__[0]
            for name, hint in get_annotations(cls).items()
            if hasattr(hint, "__metadata__")
        }

    def __init__(self, **given: object) -> None:
        assert given.keys() <= self.members.keys(), given
        vars(self).update(given)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a fault is frozen. Use replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(**{vars(self)})"

    def has(self, name: str) -> bool:
        return name in vars(self)

    def replace(self, **changes: object) -> Self:
        return type(self)(**vars(self) | changes)

    def without(self, *names: str) -> Self:
        return type(self)(**{name: it for name, it in vars(self).items() if name not in names})

    def given(self, role: Role | None = None) -> dict[str, Any]:
        """The members that it was given, or those with this role, in the order of its type."""
        return {
            name: vars(self)[name]
            for name, member in self.members.items()
            if name in vars(self) and (role is None or role in member.roles)
        }

    @classmethod
    def needed(cls) -> list[str]:
        return [name for name in cls.members if not hasattr(cls, name)]


class Fault(_Record):
    """A fault that has struck has no time and no trigger."""

    kind: ClassVar[str]
    # Whether it is in force for a while, and so may have a length.
    lasts: ClassVar[bool] = False
    # The kind that ends it early, beside `recover`.
    ended_by: ClassVar[str | None] = None
    # Whether it can stop all progress for as long as it lasts.
    blocks: ClassVar[bool] = False
    # Whether it is a long and mild state, which gains nothing from being aimed at a moment.
    is_weather: ClassVar[bool] = False

    at: Annotated[int, TIME] = 0
    length: Annotated[int | None, TIME] = None
    when: Annotated[str | None, NAME] = None
    after: Annotated[int, TIME] = 0
    on: Annotated[Hosts, HOSTS] = ("@all",)

    @property
    def is_repair(self) -> bool:
        return False

    @property
    def is_harm(self) -> bool:
        return self.lasts and not self.is_repair

    def host_lists(self) -> dict[str, Hosts]:
        """Whom it strikes, and then whom its trigger watches."""
        return dict(sorted(self.given("hosts").items(), key=lambda each: each[0] == "on"))

    def names(self) -> list[str]:
        """Every host and selector in it."""
        groups = [group for each in self.given("groups").values() for group in each]
        return [name for hosts in (*self.host_lists().values(), *groups) for name in hosts]

    def targets(self) -> set[str]:
        return set(self.without("on").names())

    def stored(self) -> dict[str, Json]:
        members = self._converted(vars(self), list)
        start = {"at": self.at} if self.has("at") else {}
        named = {STORED_NAMES.get(name, name): value for name, value in members.items()}
        return {**start, "kind": self.kind, **named}

    @classmethod
    def from_members(cls, stored: Mapping[str, Json]) -> Self:
        members = {ATTRIBUTES.get(name, name): it for name, it in stored.items() if name != "kind"}
        return cls(**cls._converted(members, tuple))

    @classmethod
    def _converted(
        cls, members: Mapping[str, Any], sequence: Callable[[Any], Sequence[Any]]
    ) -> dict[str, Any]:
        converted = dict(members)
        for name, value in members.items():
            if "hosts" in (roles := cls.members[name].roles):
                converted[name] = sequence(value)
            elif "groups" in roles:
                converted[name] = sequence(map(sequence, value))
        return converted
