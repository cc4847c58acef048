"""The flags for games' frame logs, which `diff`, `verify` and `view` share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from dsim_verify.netcode.matches import LogOptions

FieldOption = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="ROLE=NAME",
        help="In a frame log, what the frame, checksum, peer, state, inputs or id is called.",
    ),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="NAME", help="In a frame log, a member not to compare."),
]
ToleranceOption = Annotated[
    float | None,
    typer.Option("--tolerance", metavar="GAP", help="In a frame log, floats this close are equal."),
]
AnyOrderFlag = Annotated[
    bool, typer.Option("--any-order", help="In a frame log, entities may come in any order.")
]


def log_options(
    fields: list[str] | None, ignored: list[str] | None, tolerance: float | None, any_order: bool
) -> "LogOptions":
    from dsim_traces.frame_names import Naming
    from dsim_verify.netcode.matches import LogOptions

    return LogOptions(Naming.parse(fields or (), ignored or ()), tolerance, any_order)
