import base64
import gzip
import json
import re
from pathlib import Path

import pytest

import dsim
from dsim.viewer import page, window
from dsim.viewer.bundler import join_modules


@dsim.scenario
def loses_a_file(sim):
    def reader():
        for _ in range(200):
            yield sim.timeout(1)
        Path.cwd().joinpath("missing").read_text()

    sim.process(reader())


@pytest.fixture
def trace(cli):
    assert cli("run", "raft", "--duration", "400ms", "-o", "run.jsonl").status == 0
    return Path("run.jsonl")


@pytest.fixture
def failure(cli):
    assert cli("run", f"{__file__}:loses_a_file", "-o", "failure.jsonl").status == 1
    return "failure.jsonl"


def data_of(name):
    data = json.loads(re.search('id="data">(.*?)</script>', Path(name).read_text("utf-8"))[1])
    steps = json.loads(gzip.decompress(base64.b64decode(data["packed"])))
    return data["info"], [step["step"] for step in steps]


def test_page_is_named_after_the_trace_and_holds_every_step(cli, trace):
    assert cli("view", trace).status == 0
    info, steps = data_of("run.html")
    assert (info["verdict"], info["notes"]) == ("ok", [])
    assert steps == list(range(1, cli("show", trace, "--json").json["steps"] + 1))


def test_trace_that_is_cut_short_shows_its_whole_steps_and_is_never_ok(cli, trace):
    lines = trace.read_bytes().splitlines(keepends=True)
    trace.write_bytes(b"".join(lines[:61])[:-9])
    result = cli("view", trace)
    info, steps = data_of("run.html")
    assert (result.status, info["verdict"], steps[-1]) == (0, "unknown", 59)
    assert "cut short after step 59" in info["notes"][0]
    assert "cut short after step 59" in result.err


def test_altered_trace_is_refused(cli, trace):
    trace.write_text(trace.read_text().replace('"kind":"boot"', '"kind":"wake"', 1))
    result = cli("view", trace)
    assert result.status == 2
    assert "altered" in result.err
    assert not Path("run.html").exists()


def test_long_trace_is_windowed_around_its_violation(cli, failure, monkeypatch):
    monkeypatch.setattr(page, "WINDOW_STEPS", 30)
    assert "--steps" in cli("view", failure).err
    info, steps = data_of("failure.html")
    assert len(steps) == 30
    assert info["violations"][0]["step"] in steps
    cli("view", failure, "--steps", "5..9")
    assert data_of("failure.html")[1] == [5, 6, 7, 8, 9]


def test_window_of_large_steps_keeps_the_violation(cli, failure, monkeypatch):
    monkeypatch.setattr(window, "MAX_WINDOW_BYTES", 1000)
    cli("view", failure)
    info, steps = data_of("failure.html")
    assert len(steps) < 30
    assert info["violations"][0]["step"] in steps


def test_page_holds_no_path_of_this_machine(cli, failure, tmp_path):
    cli("view", tmp_path / failure)
    text = Path("failure.html").read_text("utf-8")
    assert "missing" in data_of("failure.html")[0]["violations"][0]["message"]
    assert str(tmp_path) not in text
    assert str(Path(__file__).parent) not in text


@pytest.mark.parametrize("steps", ["9..5", "0..5", "five", "900000.."])
def test_bad_window_is_refused(cli, trace, steps):
    result = cli("view", trace, "--steps", steps)
    assert result.status == 2
    assert "--steps" in result.err


def test_page_never_replaces_its_trace(cli, trace):
    before = trace.read_bytes()
    assert cli("view", trace, "-o", trace).status == 2
    assert trace.read_bytes() == before


@pytest.mark.parametrize("line", ["export default 1;", 'const end = "</script>";'])
def test_module_that_cannot_be_joined_is_named(line):
    with pytest.raises(ValueError, match=r"a\.js"):
        join_modules({"a.js": line}, "a.js")


@pytest.mark.parametrize(
    "command", ["view -o", "verify --counterexample", "shrink -o", "report -o"]
)
def test_no_command_writes_over_the_bundle_that_it_reads(cli, command):
    whole = (Path(__file__).parents[2] / "traces/golden/report.zip").read_bytes()
    Path("b.zip").write_bytes(whole)
    assert cli(*command.split(), "b.zip", "b.zip#original").status == 2
    assert Path("b.zip").read_bytes() == whole


def test_a_history_is_judged_with_the_flags_of_verify(cli):
    lines = [
        ("invoke", "write", 1),
        ("ok", "write", 1),
        ("invoke", "read", None),
        ("ok", "read", None),
        ("invoke", "read", None),
        ("ok", "read", 1),
    ]
    rows = [{"process": 0, "type": kind, "f": f, "value": value} for kind, f, value in lines]
    Path("h.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for flags, verdict in ([], "violated"), (["--nil-matches-any"], "ok"):
        assert f": {verdict}</title>" in cli("view", "h.jsonl", "-o", "-", *flags).out


def test_a_history_is_viewed_with_the_settings_that_verify_takes(cli):
    read = {"process": 0, "f": "read"}
    entries = [{**read, "type": "invoke"}, {**read, "type": "ok", "value": {"a": 3, "b": 4}}]
    Path("bank.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    for total, verdict in (7, "ok"), (8, "violated"):
        done = cli("view", "bank.jsonl", "--model", "bank", "--set", f"total={total}", "-o", "-")
        assert f"<title>bank.jsonl: {verdict}</title>" in done.out
