"""What pytest's command line, its ini file and a test's markers ask for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import pytest

from dsim.adapters import MARKER
from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.kernel.scenario import suggestion
from dsim.kernel.simulation import FaultPlan
from dsim.runs.runner import fault_plan
from dsim_traces.errors import UsageError
from dsim_traces.records import MAX_SEED

DEFAULT_SEEDS = range(100)


@dataclass(frozen=True)
class Marked:
    """The marker's keywords. A test's own override those of its class, and those its module's."""

    seeds: range | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    faults: FaultPlan = "swarm"
    max_steps: int = DEFAULT_MAX_STEPS

    @classmethod
    def of(cls, item: pytest.Item) -> "Marked":
        given: dict[str, Any] = {}
        for marker in item.iter_markers(MARKER):
            if marker.args:
                raise UsageError("the marker takes keywords: @pytest.mark.dsim(seeds=500)")
            given = {**marker.kwargs, **given}
        known = [each.name for each in fields(cls)]
        for name in given:
            if name not in known:
                raise UsageError(f"the marker has no keyword {name!r}. {suggestion(name, known)}")
        seeds = given.get("seeds")
        seeds = range(seeds) if type(seeds) is int else seeds
        if seeds is not None and not (isinstance(seeds, range) and seeds):
            raise UsageError(f"seeds is a number from 1 or a range, not {given['seeds']!r}")
        options = given.get("options") or {}
        if not isinstance(options, Mapping):
            raise UsageError(f"options is a dict of names and values, not {options!r}")
        max_steps = given.get("max_steps", DEFAULT_MAX_STEPS)
        if type(max_steps) is not int or max_steps < 1:
            raise UsageError(f"max_steps is a whole number from 1, not {max_steps!r}")
        faults = given.get("faults", "swarm")
        if isinstance(faults, str | PathLike) and faults not in ("swarm", "adversary", "none"):
            faults = item.path.parent / faults
        return cls(seeds, options, fault_plan(faults), max_steps)


@dataclass(frozen=True)
class Settings:
    seed: int | None
    # From the command line, which overrides a marker, and from the ini file, which does not.
    seeds: range | None
    default_seeds: range
    out: Path
    replay: Path | None

    @classmethod
    def of(cls, config: pytest.Config) -> "Settings":
        here, flag = config.invocation_params.dir, config.getoption
        seeds = _seeds("--dsim-seeds", flag("dsim_seeds"))
        seed = _seed("--dsim-seed", flag("dsim_seed"))
        replay = here / flag("dsim_replay") if flag("dsim_replay") else None
        if sum(each is not None for each in (seed, seeds, replay)) > 1:
            raise pytest.UsageError("give only one of --dsim-seed, --dsim-seeds and --dsim-replay")
        if replay and not replay.is_file():
            raise pytest.UsageError(f"--dsim-replay: there is no file {flag('dsim_replay')!r}")
        if seed is None and seeds is None:
            seed = _seed("dsim_seed", config.getini("dsim_seed"))
        default_seeds = _seeds("dsim_seeds", config.getini("dsim_seeds")) or DEFAULT_SEEDS
        out = config.rootpath / (config.getini("dsim_out") or "failures")
        return cls(
            seed, seeds, default_seeds, here / flag("dsim_out") if flag("dsim_out") else out, replay
        )


def _seed(name: str, text: str | None) -> int | None:
    if not text:
        return None
    if not re.fullmatch(r"-?[0-9]{1,16}", text) or abs(int(text)) > MAX_SEED:
        raise pytest.UsageError(f"{name} is a whole number up to 2**53, not {text!r}")
    return int(text)


def _seeds(name: str, text: str | None) -> range | None:
    if not text:
        return None
    match = re.fullmatch(r"(?:([0-9]{1,16})\.\.)?([0-9]{1,16})", text)
    seeds = range(int(match[1] or 0), int(match[2])) if match else range(0)
    if not seeds or seeds[-1] > MAX_SEED:
        raise pytest.UsageError(f"{name} is a number from 1, or A..B with A below B, not {text!r}")
    return seeds
