"""Reads a fault plan: sentences, stored faults in JSON, or the plan in a trace."""

import os
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import islice

from dsim_traces.errors import InputError, UsageError
from dsim_traces.plans.checking import check_fault
from dsim_traces.plans.schema import Located
from dsim_traces.plans.sentences import faults_in
from dsim_traces.plans.stored import JsonError, is_json, items_in
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.source import Source
from dsim_traces.steps import Json

MAX_PLAN_BYTES = 4 << 20
MAX_FAULTS = 20_000

Plan = tuple[dict[str, Json], ...]


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """The faults in order of time, each a `Located`. Those of one time keep the file's order."""
    with Source(path) as source:
        if is_trace(source):
            reader = TraceReader(source)
            return _in_order(Located(one, source.name, reader.line) for one in reader.header.faults)
        text = _text_of(source)
    if is_json(text):
        return _in_order(_stored(text, source.name))
    plan = _in_order(
        fault
        for number, line in enumerate(text.split("\n"), 1)
        if line
        for fault in _written(line, source.name, number)
    )
    if not plan:
        raise source.error(None, "the plan is empty. Write a line such as: at 2s crash n1 for 1s")
    return plan


def plan_from(faults: Iterable[str | Mapping[str, Json]]) -> Plan:
    """The same for sentences and stored faults that a program holds."""
    return _in_order(_given([faults] if isinstance(faults, str | Mapping) else faults))


def _given(faults: Iterable[Json]) -> Iterator[Located]:
    for number, item in enumerate(faults, 1):
        place = f"item {number} of the fault plan"
        if isinstance(item, str):
            lines = item.replace("\r\n", "\n").split("\n")
            for line_number, line in enumerate(lines, 1):
                yield from _written(line, place, line_number if len(lines) > 1 else None)
        else:
            checked = _checked(item, place, None)
            yield deepcopy(item if isinstance(item, Located) else checked)


def _text_of(source: Source) -> str:
    data = bytearray()
    for chunk in source.chunks():
        data += chunk
        if len(data) > MAX_PLAN_BYTES:
            raise source.error(None, f"a plan can have up to {MAX_PLAN_BYTES >> 20} MiB")
    if b"\0" in data:
        raise source.error(None, "this is not a text file. Save the plan as plain text")
    try:
        return data.decode()
    except UnicodeDecodeError:  # Windows editors save quotes, bullets and µ in this code page.
        return data.decode("cp1252", errors="replace")


def _written(line: str, file: str, number: int | None) -> Iterator[Located]:
    try:
        for fault in faults_in(line):
            check_fault(fault)
            yield Located(fault, file, number)
    except UsageError as error:
        raise InputError(file, number, str(error)) from None


def _stored(text: str, file: str) -> Iterator[Located]:
    line, counted = 1, 0
    try:
        for position, item in items_in(text):
            line, counted = line + text.count("\n", counted, position), position
            if isinstance(item, str):
                yield from _written(item, file, line)
            else:
                yield _checked(item, file, line)
    except JsonError as error:
        raise InputError(file, text.count("\n", 0, error.position) + 1, str(error)) from None


def _checked(fault: Json, file: str, line: int | None) -> Located:
    try:
        check_fault(fault)
    except UsageError as error:
        raise InputError(file, line, str(error)) from None
    return Located(fault, file, line)


def _in_order(faults: Iterable[Located]) -> Plan:
    plan = list(islice(faults, MAX_FAULTS + 1))
    if len(plan) > MAX_FAULTS:
        raise plan[-1].error(f"a plan can have up to {MAX_FAULTS:,} faults")
    return tuple(sorted(plan, key=lambda fault: fault["at"]))
