"""Reads the text of Plume, PolySI and IsoVista, and that of AWDIT's tests: one step a line."""

import re
from collections import Counter
from collections.abc import Iterator

from dsim_traces.histories.pairing import History, shown
from dsim_traces.histories.text import blocks, decoded
from dsim_traces.histories.untimed import Transaction, untimed_history
from dsim_traces.source import Source

_NUMBER = r"\s*+(-?[0-9]{1,40})\s*+"
_STEP = re.compile(rf"([rw])\s*+\({_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\)", re.I)
_BARE_STEP = re.compile(rf"([rw])\s{_NUMBER}(?<=\s){_NUMBER}", re.I)
_RULE = re.compile(r"=+|-+")
_STARTS_LIKE_A_STEP = re.compile(r"[rw]\s*+\(\s*+-?[0-9]", re.I)
_ABORTED = -1


def is_plume(first_line: str) -> bool:
    return bool(_STARTS_LIKE_A_STEP.match(first_line))


def is_awdit(first_line: str) -> bool:
    return bool(_BARE_STEP.fullmatch(first_line.strip()))


def plume_history(source: Source, lines: Iterator[tuple[int, str]]) -> History:
    """A line is `r(key,value,session,transaction)`, or the same with `w`."""
    transactions: list[Transaction] = []
    by_number: dict[int, Transaction] = {}
    for at, line in lines:
        if not (step := _STEP.fullmatch(line)):
            shape = (
                "r(key,value,session,transaction) or w(...), with four integers of up to 40 digits"
            )
            raise source.error(at, f"a line is {shape}, but this is {shown(line)}")
        f = step[1].lower()
        key, value, session, number = map(int, step.groups()[1:])
        if number == _ABORTED:
            if f == "w":
                transactions.append(Transaction(session, "fail", [[f, key, value]], at, at))
            continue
        if (own := by_number.get(number)) is None:
            own = by_number[number] = Transaction(session, "ok", [], at, at)
            transactions.append(own)
        elif own.session != session:
            raise source.error(
                at,
                f"transaction {number} is in session {session} here, and in session {own.session} "
                f"at line {own.first_line}. Number the transactions across all sessions",
            )
        own.steps.append([f, key, value])
        own.last_line = at
    transactions = _without_set_up(transactions)
    return untimed_history(transactions, "Plume text", _zero_as_nil(transactions))


def _without_set_up(transactions: list[Transaction]) -> list[Transaction]:
    """Some files spell out the initial state, as a transaction that writes 0 to every key."""
    committed = [each for each in transactions if each.status == "ok"]
    sizes = Counter(each.session for each in committed)
    for each in committed:
        stands_apart = each is committed[0] or sizes[each.session] == 1
        if stands_apart and all(f == "w" and value == 0 for f, _, value in each.steps):
            return [other for other in transactions if other is not each]
    return transactions


def _zero_as_nil(transactions: list[Transaction]) -> list[str]:
    """Keys start as 0 in this format, and as nil in every other."""
    rewritten = {
        key: each.first_line
        for each in reversed(transactions)
        for f, key, value in each.steps
        if f == "w" and value == 0 and each.status == "ok"
    }
    for each in transactions:
        for step in each.steps:
            if step[0] == "r" and step[2] == 0 and step[1] not in rewritten:
                step[2] = None
    if not rewritten:
        return []
    return [
        f"the transaction at line {min(rewritten.values()):,} writes 0, which is also the initial "
        "value. A read of 0 from such a key is taken to have seen the write"
    ]


def awdit_history(source: Source, lines: Iterator[tuple[int, str]]) -> History:
    """A line is `r KEY VALUE` or `w KEY VALUE`. Dashes end a transaction, and `=` a session."""
    transactions: list[Transaction] = []
    session, is_open = 0, False
    for at, line in lines:
        if _RULE.fullmatch(line):
            session, is_open = session + (line[0] == "="), False
        elif step := _BARE_STEP.fullmatch(line):
            if not is_open:
                transactions.append(Transaction(session, "ok", [], at, at))
            is_open = True
            transactions[-1].steps.append([step[1].lower(), int(step[2]), int(step[3])])
            transactions[-1].last_line = at
        else:
            shape = "r KEY VALUE, w KEY VALUE, ----- or ====="
            raise source.error(at, f"a line is {shape}, but this is {shown(line)}")
    return untimed_history(transactions, "AWDIT text")


def content_lines(source: Source) -> Iterator[tuple[int, str]]:
    for first, block in blocks(source):
        for at, text in enumerate(decoded(block).split("\n"), first):
            if (line := text.lstrip("\ufeff").strip()) and not line.startswith(("#", "//", ";")):
                yield at, line
