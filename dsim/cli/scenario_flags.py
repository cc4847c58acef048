"""Makes a scenario's parameters the flags of a command."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from dsim.cli.flags import with_hash_seed
from dsim.runs.hash_seed import is_script
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.kernel.parameters import Parameter
    from dsim.kernel.scenario import Scenario

ScenarioArgument = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO", help="A built-in name, path/to/file.py:function, or a script."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter, whatever its name."),
]

# Any other flag of ours yields to a parameter of the same name.
_RESERVED = frozenset({"--seed", "--seeds", "--faults", "--drawn", "--set", "--json", "--help"})
_SCRIPT_USAGES = {"args": "-- ARGS", "fresh": "--fresh PACKAGE"}
_MAELSTROM_USAGE = ("--maelstrom WORKLOAD", "Run it as a Maelstrom node. This adds more options.")
_MAELSTROM_FLAGS = {"--node-count": "--nodes", "--time-limit": "--duration"}
_LOADED = "dsim.scenario"


class ScenarioCommand(TyperCommand):
    """Loads the scenario before parsing, and rewrites its flags as `--set NAME=VALUE`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {flag: option for option in self.get_params(ctx) for flag in option.opts}
        name = _first_argument(args, own)
        if name is not None:
            with_hash_seed(name)
            from dsim.runs.loading import load_scenario

            with redirect_stdout(sys.stderr):
                ctx.meta[_LOADED] = scenario = load_scenario(name, _names_given(args))
            if is_script(name):
                args = _with_script_options(args, name)
            args = _rewritten(args, scenario, own)
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if (scenario := ctx.meta.get(_LOADED)) and scenario.parameters:
            with formatter.section("Options of the scenario"):
                usages = _SCRIPT_USAGES if is_script(scenario.name) else {}
                rows = [
                    (usages[name], each.option.help) if name in usages else describe(each)
                    for name, each in scenario.parameters.items()
                ]
                if usages and "maelstrom" not in scenario.parameters:
                    rows.append(_MAELSTROM_USAGE)
                formatter.write_dl(rows)
        super().format_epilog(ctx, formatter)


def loaded_scenario(context: typer.Context) -> "Scenario":
    return context.meta[_LOADED]  # type: ignore[no-any-return]


def given_options(settings: list[str] | None) -> dict[str, str]:
    options = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {setting!r}")
        options[name.replace("-", "_")] = value
    return options


def describe(parameter: "Parameter") -> tuple[str, str]:
    """The flag with what it takes, and its help."""
    from dsim.kernel.parameters import REQUIRED

    option, flag = parameter.option, parameter.flag
    if flag in _RESERVED:
        usage = f"--set {parameter.name}={parameter.kind.upper()}"
    elif parameter.kind == "switch":
        usage = f"{flag} / --no-{flag[2:]}"
    else:
        usage = f"{flag} {parameter.kind.upper()}"
    notes = [option.help]
    if option.choices:
        notes.append(f"One of {', '.join(map(str, option.choices))}.")
    if parameter.default is REQUIRED:
        notes.append("[required]")
    elif parameter.default is not None:
        notes.append(f"[default: {parameter.text(parameter.default)}]")
    return usage, " ".join(filter(None, notes))


def _first_argument(args: list[str], own: dict[str, Any]) -> str | None:
    words = iter(args)
    for word in words:
        if not word.startswith("-"):
            return word
        has_its_value = "=" in word or (len(word) > 2 and not word.startswith("--"))
        if not has_its_value and word != "--" and not (word in own and own[word].is_flag):
            next(words, None)
    return None


def _names_given(args: list[str]) -> set[str]:
    """Those of the flags, and of what `--set` sets, up to the script's own arguments."""
    words = args[: args.index("--")] if "--" in args else args
    named = (word.removeprefix("--set=") for word in words if word.startswith("--") or "=" in word)
    return {word.removeprefix("--").partition("=")[0] for word in named}


def _with_script_options(args: list[str], script: str) -> list[str]:
    """Turns the words after `--` and each `--fresh PACKAGE` into the lists that a script takes."""
    import json

    start = args.index(script)
    end = args.index("--", start) if "--" in args[start:] else len(args)
    kept, fresh, words = [], [], iter(args[:end])
    for word in words:
        flag, equals, value = word.partition("=")
        if flag != "--fresh":
            kept.append(word)
        elif package := value if equals else next(words, ""):
            fresh.append(package)
        else:
            raise UsageError("--fresh needs the name of a package")
    for name, values in ("args", args[end + 1 :]), ("fresh", fresh):
        if values:
            kept[:0] = ["--set", f"{name}={json.dumps(values)}"]
    return kept


def script_words(options: Mapping[str, Any]) -> list[str]:
    """The other way round. They must come last in a command."""
    fresh, args = options.get("fresh", ()), options.get("args", ())
    flags = [word for package in fresh for word in ("--fresh", package)]
    return [*flags, "--", *args] if args else flags


def _rewritten(args: list[str], scenario: "Scenario", own: dict[str, Any]) -> list[str]:
    from dsim.kernel.scenario import suggestion

    flags = {each.flag: each for each in scenario.parameters.values() if each.flag not in _RESERVED}
    rewritten, rest = [], list(args)
    while rest:
        word = rest.pop(0)
        flag, equals, value = word.partition("=")
        flag = flag.replace("_", "-")
        negated = flags.get(flag.replace("--no-", "--", 1))
        if parameter := flags.get(flag):
            if parameter.kind == "switch" and not equals:
                value = rest.pop(0) if rest and rest[0].lower() in ("true", "false") else "true"
            elif not equals:
                if not rest:
                    raise UsageError(f"{flag} needs a value")
                value = rest.pop(0)
            rewritten += ["--set", f"{parameter.name}={value}"]
        elif negated and negated.kind == "switch":
            rewritten += ["--set", f"{negated.name}=false"]
        elif flag.startswith("--") and flag != "--" and flag not in own:
            known = [*flags, *(name for name in own if name.startswith("--"))]
            if "--maelstrom" in flags and flag in _MAELSTROM_FLAGS:
                raise UsageError(f"Maelstrom's {flag} is {_MAELSTROM_FLAGS[flag]} in dsim")
            if is_script(scenario.name):
                raise UsageError(
                    f"dsim has no flag {flag}. If it is for {scenario.name}, write it after --. "
                    + suggestion(flag, known)
                )
            raise UsageError(f"{scenario.name} has no flag {flag}. {suggestion(flag, known)}")
        else:
            rewritten.append(word)
            if flag in own and not equals and not own[flag].is_flag and rest:
                rewritten.append(rest.pop(0))
    return rewritten
