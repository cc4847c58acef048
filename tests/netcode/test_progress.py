"""A match that stands still is never a bare `ok`."""

import runpy
from pathlib import Path

import pytest

import dsim
from dsim.netcode.peers.arbiter import Arbiter
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.progress import PROGRESS, Progress
from dsim.netcode.server.jitter_buffer import JitterBuffer
from dsim.netcode.server.server import Server

TAG = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "tag.py"))
BLIP = "at 300ms lose all messages for 100ms"


@pytest.fixture
def play(tmp_path):
    def run(mode, plan=None, **options):
        (faults := tmp_path / "plan.txt").write_text(plan or "")
        if mode in ("lockstep", "rollback"):
            options.setdefault("timeout", "300ms")
        return dsim.run(
            TAG[mode],
            options={"duration": "3s", "render_rate": 30, "dropped_frames": 0.0, **options},
            faults=faults if plan else "none",
            trace=tmp_path / "run.jsonl",
        )

    return run


@pytest.fixture
def wedged(monkeypatch):
    """Netcode that sends nothing more once 300 ms have passed, and drops nobody."""

    def wedge(owner, name):
        original = getattr(owner, name)

        def method(self, *arguments):
            if self._match.sim.now < 300 * dsim.MS:
                original(self, *arguments)

        monkeypatch.setattr(owner, name, method)

    wedge(Exchange, "send_inputs")
    wedge(Server, "_send_snapshots")
    monkeypatch.setattr(Arbiter, "_lost", lambda _: [])


@pytest.mark.parametrize("mode", ["lockstep", "rollback", "authoritative", "prediction"])
def test_a_match_frozen_long_after_its_faults_is_violated(play, wedged, cli, tmp_path, mode):
    (violation,) = play(mode, BLIP).violations
    assert violation.property == PROGRESS
    assert 10 < violation.details["frame"] < 30
    assert f"froze at frame {violation.details['frame']}" in violation.message
    (again,) = cli("verify", tmp_path / "run.jsonl", "--json").json["violations"]
    assert again["message"] == violation.message


def test_standing_loss_does_not_excuse_a_frozen_match(play, wedged):
    assert play("authoritative", loss=0.05).verdict == "violated"


def test_a_client_whose_inputs_are_never_applied_is_frozen(play, monkeypatch):
    monkeypatch.setattr(JitterBuffer, "add", lambda *_: None)
    assert [violation.property for violation in play("prediction").violations] == [PROGRESS]


def test_watching_for_a_freeze_changes_no_step(play, wedged, monkeypatch):
    watched = play("authoritative", BLIP)
    monkeypatch.setattr(Progress, "watch", lambda *_: None)
    unwatched = play("authoritative", BLIP)
    assert (watched.verdict, unwatched.violations, watched.hash) == ("violated", (), unwatched.hash)


@pytest.mark.parametrize(
    ("mode", "plan"),
    [
        ("rollback", "at 300ms crash p1"),
        ("lockstep", "at 300ms cut p2 <-> p3"),
        ("prediction", "at 300ms pause server"),
    ],
)
def test_a_freeze_under_a_fault_that_never_ends_is_unknown(play, mode, plan):
    result = play(mode, plan, players=3)
    assert result.verdict == "unknown"
    assert "The match froze at frame" in result.warnings[0]


@pytest.mark.parametrize(
    ("mode", "plan"),
    [
        ("lockstep", "at 300ms cut p2 <-> p3 for 2s"),
        ("rollback", "at 300ms crash p3"),
        ("authoritative", "at 300ms crash server for 2s"),
    ],
)
def test_a_match_that_goes_on_after_a_long_fault_is_ok(play, mode, plan):
    result = play(mode, plan, players=3)
    assert (result.verdict, result.warnings) == ("ok", ())


def test_a_sync_that_outlasts_its_fault_is_waited_for(play):
    assert not play("authoritative", "at 400ms slow the disk of server by 9s for 200ms").violations


def test_a_match_that_has_lost_every_player_says_so(play):
    result = play("lockstep", "at 300ms crash p1 and p2 for 10ms")
    assert (result.verdict, list(result.unexercised)) == ("unknown", [PROGRESS])
    assert "froze at frame" in result.warnings[0]
    assert "none can rejoin" in result.warnings[0]
    later = play("lockstep", "at 2s crash p1 and p2 for 10ms")
    assert (later.verdict, PROGRESS in later.checked) == ("ok", True)
    assert "none can rejoin" in later.warnings[0]


def test_a_player_left_alone_is_said_to_be_compared_with_nobody(play):
    (warning,) = play("rollback", "at 300ms isolate p2 for 1s").warnings
    assert warning.startswith("nothing was compared after frame")


@pytest.mark.parametrize(
    ("mode", "plan"),
    [("lockstep", "at 0s crash p2"), ("authoritative", "at 0s isolate server")],
)
def test_a_match_in_which_nothing_was_compared_is_unknown(play, cli, tmp_path, mode, plan):
    assert play(mode, plan, duration="1s").verdict == "unknown"
    assert cli("verify", tmp_path / "run.jsonl", "--json").json["verdict"] == "unknown"


def test_a_seed_that_compared_nothing_does_not_spoil_a_search(cli):
    flags = (f"{TAG['__file__']}:lockstep", "--duration", "400ms", "--profile", "wan", "--json")
    verdicts = {cli("run", *flags, "--drawn", "--seed", n).json["verdict"] for n in range(7, 10)}
    assert verdicts == {"ok", "unknown"}
    assert cli("fuzz", *flags, "--seeds", "7..10", "--jobs", 1).json["verdict"] == "ok"
