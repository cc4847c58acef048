"""The playground without a browser: what it saves, what it keeps and what it refuses."""

import errno
import gzip
import io
import json
import random
import tempfile

import orjson
import pytest

import dsim
from dsim.playground import catch_up, pane
from dsim.playground.session import Session, Tab
from dsim_traces.durations import MS, SECOND

WRITE = {"f": "write", "key": "mine", "value": 7}


class Player:
    """A page, with a clock that the test turns."""

    def __init__(self, *sides, **setup):
        self.session = Session(pytest.fail)
        self.tab = Tab()
        self.start(*sides, **setup)

    def ask(self, kind, **members):
        return self.session.answer(self.tab, json.dumps({"type": kind, **members}))

    def do(self, kind, **members):
        assert self.ask(kind, **members) is None

    def start(self, *sides, **setup):
        usual = {"seed": 1, "nodes": 3, "clients": 2, "interval_ms": 50, "profile": "lan"}
        chosen = [side.partition(" ") for side in sides or ["raft"]]
        sides = [{"algorithm": name, "bug": bug or None} for name, _, bug in chosen]
        self.do("start", sides=sides, **usual | setup)

    def wait(self, time):
        self.session.playground.advance(time)

    def update(self, tab=None):
        tab = tab or self.tab
        tab.is_ready = tab.has_news = True
        return json.loads(orjson.dumps(self.session.update_for(tab)))

    def save(self, side=0):
        saved = self.ask("save", side=side)
        return saved, self.session.downloads[saved["path"]]

    def meddle(self, rng):
        node = f"n{rng.randint(1, 3)}"
        kind, members = rng.choice(
            [
                ("crash", {"node": node}),
                *[("restart", {"node": node})] * 2,
                ("cut", {"nodes": [node]}),
                ("heal", {}),
                ("loss", {"rate": rng.choice([0, 0.2])}),
                ("profile", {"name": rng.choice(["lan", "lan", "wan"])}),
                ("send", {"command": WRITE}),
                ("send", {"command": {"f": "cas", "key": "k1", "expected": None, "value": 1}}),
            ]
        )
        self.do(kind, **members)
        self.wait(rng.choice([0, 1, 7 * MS, 200 * MS]))


def reproduced(cli, saved, trace):
    with open(saved["name"], "wb") as file:  # noqa: PTH123
        file.writelines(trace.chunks())
        assert file.tell() == trace.size
    replayed, verified = (cli(verb, saved["name"], "--json").json for verb in ("replay", "verify"))
    assert (replayed["hash"], replayed["steps"]) == (saved["hash"], saved["steps"])
    assert replayed["stats"] == trace.footer.stats
    assert replayed["verdict"] == verified["verdict"] == saved["verdict"]
    return replayed


@pytest.mark.parametrize(("sides", "seed"), [(("raft", "multipaxos"), 1), (("paxos",), 2)])
def test_traces_saved_along_the_way_all_replay(cli, sides, seed):
    player, rng = Player(*sides, seed=seed), random.Random(seed)
    saves = [player.save()]
    for _ in range(2):
        for _ in range(25):
            player.meddle(rng)
        saves += [player.save(side) for side in range(len(sides))]
    player.wait(SECOND)
    # Nothing has been read at the start, so that trace is unknown.
    first, *later = (reproduced(cli, *save)["verdict"] for save in saves)
    assert (first, later[-1]) == ("unknown", "ok")
    assert set(later) <= {"ok", "unknown"}


def test_saving_and_the_pace_leave_the_run_as_it_was(cli):
    player = Player()
    for _ in range(30):
        player.wait(33_333)
        saved, trace = player.save()
    other = Player()
    other.wait(30 * 33_333)
    assert other.save()[1].footer == trace.footer
    assert reproduced(cli, saved, trace)["stats"]["commits"] > 10
    options = {"nodes": 3, "clients": 2, "interval": 50 * MS, "duration": 30 * 33_333 + 1}
    assert dsim.run("raft", seed=1, options=options).hash == player.update()["panes"][0]["hash"]


def test_both_sides_get_the_same_plan():
    player, rng = Player("raft", "paxos"), random.Random(0)
    for _ in range(20):
        player.meddle(rng)
    left, right = (json.loads(gzip.decompress(player.save(side)[1].first)) for side in (0, 1))
    assert left["faults"] == right["faults"] != []
    assert (left["scenario"], right["scenario"]) == ("raft", "paxos")


def test_a_violation_stops_both_sides_and_its_trace_shrinks(cli):
    player = Player("raft local-read", "raft", clients=5, interval_ms=20)
    player.do("loss", rate=0.2)
    for _ in range(100):
        player.wait(500 * MS)
        if (update := player.update())["over"]:
            break
        player.do("cut", nodes=[update["panes"][0]["leader"] or "n1"])
    assert [side["findings"] is None for side in update["panes"]] == [False, True]
    player.wait(SECOND)
    assert player.update()["time"] == update["time"]
    assert "stopped" in player.ask("heal")["message"]
    assert reproduced(cli, *player.save(1))["verdict"] == "ok"
    saved, trace = player.save(0)
    assert reproduced(cli, saved, trace)["verdict"] == "violated"
    assert cli("shrink", saved["name"], "-o", "small.jsonl", "--step-budget", 300).status == 0


def test_a_full_disk_stops_the_run_and_loses_no_step(cli, monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, data):
            super().write(data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: FullDisk())
    player = Player()
    player.wait(3 * SECOND)
    assert "No space left" in player.update()["trouble"]
    assert reproduced(cli, *player.save())["verdict"] == "ok"


def test_a_command_gets_its_answer():
    player = Player()
    player.do("send", command=WRITE)
    player.do("send", command={"f": "cas", "key": "mine", "expected": 6, "value": 8})
    player.wait(SECOND)
    player.do("send", command={"f": "read", "key": "mine"})
    player.wait(SECOND)
    answers = player.update()["panes"][0]["exchanges"]
    assert [answer["outcome"] for answer in answers] == ["ok", "fail", "ok"]
    assert answers[2]["result"] == 7


def test_a_slower_profile_shows_in_the_latency():
    player = Player(interval_ms=300)
    player.wait(2 * SECOND)
    fast = player.update()["panes"][0]
    player.do("profile", name="wan")
    player.wait(SECOND)
    player.do("crash", node=player.update()["panes"][0]["leader"])
    player.wait(10 * SECOND)
    slow = player.update()["panes"][0]
    assert fast["latency"] < 30 * MS < 100 * MS < slow["latency"]


def test_a_page_gets_each_step_once_and_only_when_it_asks():
    player = Player()
    numbers = []
    for _ in range(5):
        player.wait(100 * MS)
        numbers += [step["step"] for step in player.update()["panes"][0]["steps"]]
    assert numbers == list(range(1, player.session.playground.counts()[0] + 1))
    player.do("crash", node="n1")
    assert player.session.update_for(player.tab) is None


def test_a_page_that_fell_behind_gets_a_summary_that_does_not_grow(monkeypatch):
    monkeypatch.setattr(pane, "BACKLOG_STEPS", 100)
    monkeypatch.setattr(catch_up, "LOG_ENTRIES", 2)
    monkeypatch.setattr(catch_up, "WHOLE_STEPS", 10)
    player = Player()
    player.do("crash", node="n3")
    player.update()
    sizes = []
    for time in 12 * SECOND, 12 * SECOND:
        player.wait(time)
        side = player.update()["panes"][0]
        sizes.append(len(side["steps"] + side["catchUp"]["prelude"]))
    events = [
        effect.get("event") for step in side["catchUp"]["prelude"] for effect in step["effects"]
    ]
    assert {"crash", "leader"} < set(events)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(
    "text",
    [
        "",
        b"{}",
        "[]",
        "[" * 2000 + "]" * 2000,
        " " * 5000 + '{"type": "heal"}',
        '{"type": ["heal"]}',
        '{"type": "explode"}',
        '{"type": "heal", "at": 1}',
        '{"type": "crash"}',
        '{"type": "crash", "node": "n4"}',
        '{"type": "crash", "node": "\\ud800"}',
        '{"type": "cut", "nodes": ["n1", "n2", "n3"]}',
        '{"type": "cut", "nodes": [{}]}',
        '{"type": "loss", "rate": true}',
        '{"type": "loss", "rate": NaN}',
        '{"type": "pace", "paused": false, "speed": 1e9}',
        '{"type": "profile", "name": null}',
        '{"type": "save", "side": 1}',
        '{"type": "send", "command": {"f": [], "key": "k"}}',
        '{"type": "send", "command": {"f": "write", "key": "k", "value": 1.5}}',
        '{"type": "send", "command": {"f": "read", "key": ""}}',
        '{"type": "start", "sides": [{"algorithm": "os:system", "bug": null}], "seed": 1,'
        ' "nodes": 3, "clients": 1, "interval_ms": 5, "profile": "lan"}',
        '{"type": "start", "sides": [{"algorithm": "raft", "bug": null}], "seed": 1,'
        ' "nodes": 3, "clients": 6, "interval_ms": 5, "profile": "lan"}',
    ],
    ids=lambda text: repr(text[:40]),
)
def test_a_bad_request_gets_an_error_and_changes_nothing(text):
    player = Player()
    player.update()
    before = player.update()
    assert player.session.answer(player.tab, text)["type"] == "error"
    assert player.update() == before


@pytest.mark.parametrize("algorithm", ["raft", "paxos", "multipaxos"])
def test_a_written_plan_sends_a_command(algorithm, tmp_path):
    plan = [f"at 0s do send with {json.dumps(WRITE)}"]
    plan += ['at 500ms do send with {"f": "read", "key": "mine"}']
    options = {"duration": SECOND, "clients": 0}
    result = dsim.run(algorithm, options=options, faults=plan, trace=tmp_path / "t.jsonl")
    assert (result.verdict, result.stats["commits"]) == ("ok", 2)
    answer = '"event":"ok","f":"read","key":"mine","process":"you","value":7'
    assert answer in (tmp_path / "t.jsonl").read_text()


def test_a_bad_command_in_a_plan_is_refused_with_its_line(cli, tmp_path):
    (tmp_path / "plan.txt").write_text('at 1s heal\nat 9s do send with {"f": "write"}\n')
    refused = cli("run", "raft", "--faults", "plan.txt")
    assert refused.status == 2
    assert "plan.txt, line 2: a write has exactly" in refused.err


def test_reads_are_answers_but_no_commits():
    player = Player(interval_ms=60_000)
    player.wait(SECOND)
    before = player.update()["panes"][0]
    for command in WRITE, {"f": "read", "key": "mine"}:
        player.do("send", command=command)
    player.wait(SECOND)
    after = player.update()["panes"][0]
    assert [after[name] - before[name] for name in ("answers", "commits")] == [2, 1]
