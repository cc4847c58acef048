"""Changed logs of a game's frames, in each of the forms that engines write."""

import json
from random import Random
from typing import Any

from fuzz_readers_case import INPUT, OUTPUT, Case
from fuzz_readers_mutations import mutate_text, renamed, saved
from fuzz_readers_texts import changed, json_array, json_lines, table

_OTHER = "other"
_FLAGS = ((), (), (), ("--tolerance", "0.01"), ("--any-order",), ("--ignore", "hp"))


def _prefixed(frames: list[Any]) -> str:
    return "".join(f"12:00:01 [info] {json.dumps(each)}\n" for each in frames)


def _traced(frames: list[Any]) -> str:
    """As Rust's `tracing` writes JSON."""
    return json_lines([{"level": "INFO", "fields": each, "target": "game"} for each in frames])


def _frames(form: int, numbers: range, shift: int = 0) -> list[Any]:
    frames: list[Any] = []
    for number in numbers:
        entities = [{"id": at, "x": number / 10 + at + shift, "hp": 3} for at in (7, 9)]
        checksum = f"{0xAB00 + number + 16 * shift:x}"
        frames += (
            [{"frame": number, "checksum": checksum, "inputs": ["left", None], "confirmed": True}],
            [{"tick": number, "hash": checksum, "entities": entities}],
            [{"frame": number, "state": {"crate": {"position": [1.5 + shift, number / 3]}}}],
            [{"frame": number, **entity} for entity in entities],
        )[form]
    return frames


def frame_logs(rng: Random) -> Case:
    form = rng.randrange(4)
    write = rng.choice((json_lines, json_lines, _prefixed, _traced, table, table, json_array))
    ours, theirs = _frames(form, range(1, 5)), _frames(form, range(1, 5), rng.choice((0, 0, 1)))
    flags = rng.choice(_FLAGS)
    if rng.random() < 0.2:
        both = [{"peer": "a", **each} for each in ours] + [{"peer": "b", **each} for each in theirs]
        commands = [["verify", INPUT, *flags], ["view", INPUT, "-o", OUTPUT]]
        files = {INPUT: changed(rng, both, write), _OTHER: write(both).encode()}
        return Case(files, [*commands, ["diff", INPUT, _OTHER]])
    commands = [
        ["diff", INPUT, _OTHER, *flags],
        ["diff", _OTHER, INPUT, "--json"],
        ["verify", INPUT, _OTHER, *flags],
        ["view", INPUT, _OTHER, "-o", OUTPUT],
    ]
    if write in (json_lines, _prefixed, _traced) and rng.random() < 0.4:
        # They differ in a frame that no change names again.
        late = range(50, 51)
        text = mutate_text(rng, write(ours)) + "\n" + write(_frames(form, late, 1))
        files = {INPUT: saved(rng, text), _OTHER: write(ours + _frames(form, late)).encode()}
        return Case(files, commands, [commands[0], commands[2]])
    if rng.random() < 0.6:
        both = renamed(rng, ours + theirs)
        ours, theirs = both[: len(ours)], both[len(ours) :]
        return Case({INPUT: saved(rng, write(ours)), _OTHER: write(theirs).encode()}, commands)
    return Case({INPUT: changed(rng, ours, write), _OTHER: write(theirs).encode()}, commands)
