def test_demo_leaves_a_trace_of_a_violation(cli):
    done = cli("demo", "--out", "kept", "--json")
    assert done.status == 0
    replayed = cli("replay", done.json["trace"], "--json")
    assert (replayed.status, replayed.json["hash"]) == (1, done.json["hash"])


def test_commands_that_the_demo_shows_work(cli):
    out = cli("demo", "--out", "kept").out
    shown = [line.partition(" dsim ")[2].split() for line in out.splitlines() if " dsim " in line]
    statuses = [(words[0], cli(*words).status) for words in shown]
    assert statuses == [("run", 1), ("replay", 1), ("verify", 1), ("show", 0)]
