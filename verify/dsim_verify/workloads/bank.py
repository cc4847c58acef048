"""Jepsen's bank: transfers move money between accounts, so every read has the same total."""

from collections import Counter

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import shown
from dsim_verify.workloads.counters import Number, exact, plain
from dsim_verify.workloads.functions import READS, is_list
from dsim_verify.workloads.part import Part

ACCOUNTS = "known accounts"
TOTAL = "constant total"
NEGATIVE = "no negative balances"


def check_bank(part: Part) -> None:
    reads = {read: _balances(read) for read in part.having(READS, "ok")}
    if not reads:
        return
    totals = {
        read: sum(balance or 0 for balance in balances.values()) for read, balances in reads.items()
    }
    total = exact(part.settings.get("total"))
    # Where the settings leave something open, another read is the evidence for it.
    usual: list[Operation] = []
    if total is None:
        # The first that a second read confirms, since the very first read may be the wrong one.
        counts = Counter(totals.values())
        total = next((each for each in counts if counts[each] > 1), next(iter(counts)))
        usual = [next(read for read in reads if totals[read] == total)]
    first = next((read for read in reads if reads[read]), None)
    part.exercised = first is not None or not usual
    if "accounts" in part.settings:
        accounts, listing = set(map(str, part.settings["accounts"])), []
    else:
        listing = [first] if first else []
        accounts = _transferred(part).union(*(reads[read] for read in listing))
    part.facts |= {"total": plain(total), "reads": len(reads)}
    source = (
        ", taken from the reads. --model bank --set total=N gives the true one" if usual else ""
    )
    part.summary.append(f"total: {plain(total)}{source}")
    for read, balances in reads.items():
        for name, balance in balances.items():
            if name not in accounts:
                message = f"A read has the unknown account {shown(name)}."
                part.refute(ACCOUNTS, message, *listing, read)
            elif balance is None:
                part.refute(ACCOUNTS, f"A read has no balance for account {shown(name)}.", read)
            elif balance < 0 and not part.settings.get("negative_balances"):
                part.refute(NEGATIVE, f"Account {shown(name)} holds {plain(balance)}.", read)
        if totals[read] != total and None not in balances.values():
            message = f"A read's balances add up to {plain(totals[read])}, not {plain(total)}."
            part.refute(TOTAL, message, *usual, read)
    if NEGATIVE in part.proofs:
        part.warnings.append("if accounts may be overdrawn, give --set negative_balances=true")


def _balances(read: Operation) -> dict[str, Number | None]:
    """By the account's name as text, since JSON turns the keys of a map into strings."""
    given: Json = {} if read.result is None else read.result
    if is_list(given):
        is_pairs = all(is_list(each, 2) for each in given)
        pairs = list(given if is_pairs else enumerate(given))
    elif isinstance(given, dict):
        pairs = list(given.items())
    else:
        raise MisfitError(f"a bank's read maps accounts to balances, not {shown(given)}", read)
    balances = {}
    for name, balance in pairs:
        number = balances[str(name)] = exact(balance)
        if number is None and balance is not None:
            raise MisfitError(f"a balance is a number, not {shown(balance)}", read)
    return balances


def _transferred(part: Part) -> set[str]:
    transfers = [op.value for op in part.having(["transfer"]) if isinstance(op.value, dict)]
    return {str(each[end]) for each in transfers for end in ("from", "to") if end in each}
