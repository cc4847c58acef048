import shlex
from pathlib import Path


def test_demo_leaves_a_trace_of_a_violation(cli):
    done = cli("demo", "--out", "kept", "--json")
    assert (done.status, list(done.json)) == (0, ["seed", "trace", "hash", "steps"])
    replayed = cli("replay", done.json["trace"], "--json")
    assert (replayed.status, replayed.json["hash"]) == (1, done.json["hash"])


def test_demo_shows_commands_that_work_and_keeps_a_file_that_the_user_changed(cli):
    Path("kept").mkdir()
    Path("kept/demo_shop.py").write_text("# Mine")
    done = cli("demo", "--out", "kept")
    assert (done.status, Path("kept/demo_shop.py").read_text()) == (0, "# Mine")
    raft, _, others = done.out.partition("5. Threads")
    shown = [line.partition(" dsim ")[2] for line in raft.splitlines() if " dsim " in line]
    statuses = [(words[0], cli(*words).status) for words in map(shlex.split, shown)]
    assert statuses == [("run", 1), ("replay", 1), ("verify", 1), ("show", 0)]
    for finding in "the last item was sold to", "G2-item", "First difference: ball.":
        assert finding in others
