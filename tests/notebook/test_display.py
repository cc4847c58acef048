import io
import json
import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import redirect_stdout
from dataclasses import asdict
from html import unescape
from pathlib import Path

import pytest

import dsim
from dsim.cli.demo_inputs import write_skew
from dsim.notebook import pages, summaries

MARKUP = '</pre><img src=x onerror="alert(1)">'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lottery(sim, message: str = "unlucky"):
    def draw():
        yield sim.timeout(1)
        print("drawing")
        assert sim.seed < 3, message

    sim.process(draw())


def shown(result):
    """The summary, and the page's data if there is a page."""
    cell = result._repr_html_()
    text = unescape(re.search(r"<pre[^>]*>([^<]*)</pre>", cell)[1])
    frame = re.search(r'<iframe sandbox="allow-scripts"[^<>]* srcdoc="([^"<>]*)"></iframe>', cell)
    return text, frame and json.loads(re.search('id="data">(.*?)</script>', unescape(frame[1]))[1])


def test_each_kind_of_result_shows_its_summary_and_the_page_of_its_own_run(capsys, monkeypatch):
    monkeypatch.setattr("dsim.search.shrink.search._PATIENCE", 20)
    run = dsim.run(lottery, seed=3, trace="run.jsonl")
    capsys.readouterr()
    shrunk = dsim.shrink("run.jsonl", "small.jsonl", scenario=lottery)
    assert capsys.readouterr().out == ""
    search, saved = dsim.fuzz(lottery), dsim.fuzz(lottery, out="found")
    cases = [
        (run, "lottery, seed 3: ", run.hash),
        (dsim.run(lottery, seed=3), "lottery, seed 3: ", run.hash),
        (search, "Found in:   seed 3", run.hash),
        (saved, f"Trace:      {saved.failures[0].trace}", run.hash),
        (shrunk, "Shrunk from", shrunk.result.hash),
        (dsim.verify("run.jsonl"), "run.jsonl: violated", run.hash),
    ]
    capsys.readouterr()
    for result, words, run_hash in cases:
        text, data = shown(result)
        assert (text, data["info"]["hash"]) == (str(result), run_hash)
        assert words in text
        assert "VIOLATED  no exception (AssertionError)" in text
    assert capsys.readouterr().out == ""


def test_a_history_is_shown_at_the_level_that_it_was_checked_for():
    Path("h.jsonl").write_text(write_skew())
    for level, verdict in ("serializable", "violated"), ("snapshot-isolation", "ok"):
        assert f"<title>h.jsonl: {verdict}<" in unescape(
            dsim.verify("h.jsonl", level=level)._repr_html_()
        )


def test_only_a_scenario_given_by_name_is_run_again_when_it_was_ok():
    calls = []
    text, data = shown(dsim.run(lambda sim: calls.append(sim)))
    assert (len(calls), data, "Pass trace=" in text) == (1, None, True)
    result = dsim.run("raft", options={"duration": "20ms"})
    assert shown(result)[1]["info"]["hash"] == result.hash


def test_no_page_is_shown_of_another_run():
    calls = []

    def unsteady(sim):
        calls.append(sim)
        sim.emit("call", number=len(calls))
        sim.always("never", lambda: False)

    run, check = dsim.run(lottery, seed=3, trace="run.jsonl"), dsim.verify("run.jsonl")
    dsim.run(lottery, seed=0, trace="run.jsonl")
    cases = [
        (run, "holds another run"),
        (check, "cannot be read again"),
        (dsim.run(unsteady), "was not the same"),
        (dsim.fuzz(unsteady), "was not the same"),
    ]
    for result, reason in cases:
        text, data = shown(result)
        assert (data, reason in text) == (None, True)


@pytest.mark.parametrize("limit", ["MAX_STEPS", "MAX_FILE_BYTES", "MAX_PAGE_BYTES"])
def test_what_is_too_large_leaves_a_short_summary(monkeypatch, limit):
    monkeypatch.setattr(pages, limit, 2)
    options = {"message": f"{'x' * 1000}\n" * 200}
    text, data = shown(dsim.run(lottery, seed=3, options=options, trace="run.jsonl"))
    assert (data, "dsim view" in text) == (None, True)
    assert len(text) < (summaries.MAX_LINES + 2) * (summaries.MAX_WIDTH + 4)


def test_a_result_is_still_plain_data():
    for result in dsim.run(lambda sim: None), dsim.fuzz(lambda sim: None, seeds=1):
        copy = pickle.loads(pickle.dumps(result))
        assert (copy, json.dumps(vars(result))) == (result, json.dumps(asdict(result)))
        assert "OK  no exception" in shown(copy)[0]
        # IPython looks in the class itself before it settles for the dataclass's repr.
        assert "_repr_pretty_" in vars(type(result))


def test_checking_a_file_and_printing_the_result_loads_neither_simpy_nor_the_viewer():
    Path("h.jsonl").write_text(write_skew())
    code = "import dsim, sys; print(dsim.verify('h.jsonl'), 'loaded:', *sys.modules)"
    said, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split("loaded:")
    assert "G2-item" in said
    assert {"simpy", "dsim.viewer"}.isdisjoint(loaded.split())


def test_a_seed_gives_the_same_run_under_a_notebooks_stream():
    class Stream(io.StringIO):
        __module__ = "ipykernel.iostream"
        pid = os.getpid()

        def write(self, text):
            with threading.Lock():
                assert os.getpid() == self.pid
                return super().write(text)

    def chatter(sim):
        def main(host):
            for name in "ab":
                threading.Thread(target=print, args=(name, name)).start()

        dsim.Network(sim).host("main", main)

    for seed in range(5):
        with redirect_stdout(io.StringIO()) as plain:
            expected = dsim.run(chatter, seed=seed)
        with redirect_stdout(Stream()) as notebook:
            assert dsim.run(chatter, seed=seed) == expected
        assert notebook.getvalue() == plain.getvalue() != ""


def test_the_page_works_in_its_frame_and_users_text_stays_text(visit):
    cell = dsim.run(lottery, seed=3, options={"message": MARKUP})._repr_html_()
    notebook = visit(f'<link rel="icon" href="data:,"><div id="root">{cell}</div>')
    page = notebook.frame_locator("iframe")
    page.get_by_text(MARKUP).first.wait_for()
    assert MARKUP in notebook.inner_text("pre")
    assert notebook.locator("img").count() == page.locator("img[src=x]").count() == 0
    assert page.get_by_text("Copy link").count() == 0
    assert notebook.frames[1].evaluate("origin") == "null"
