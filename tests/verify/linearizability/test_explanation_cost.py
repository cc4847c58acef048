from collections import Counter

import dsim
from dsim_verify.linearizability import shares


def call(process, f, value, ending="ok"):
    invoke = {"process": process, "f": f, "type": "invoke", "value": None if f == "read" else value}
    return [invoke, {"process": process, "f": f, "type": ending, "value": value}]


def seen_once_too_often():
    """Two writes of 9 timed out, and three reads far apart saw it."""
    entries = call(1, "write", 9, "info") + call(2, "write", 9, "info")
    for n in range(3000):
        entries += call(0, "write", n % 5)
        if n % 1000 == 999:
            entries += call(0, "read", 9)
    return entries


def test_a_long_history_is_decided_only_once_more_to_explain_it(monkeypatch):
    sizes, decide = Counter(), shares.decide

    def counted(spec, calls, budget):
        sizes["long" if len(calls) > 1000 else "short"] += 1
        return decide(spec, calls, budget)

    monkeypatch.setattr(shares, "decide", counted)
    result = dsim.check_history(seen_once_too_often(), "register")
    assert sizes["long"] == 1
    assert len(result.counterexample) <= 2 * 8
    assert dsim.check_history(result.counterexample, "register").verdict == "violated"
