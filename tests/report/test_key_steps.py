import re

import pytest

import dsim
from dsim.cli.text.report_markdown import summary_of
from dsim.report.contents import make_report


def lost_write(sim, beats: int = 100):
    def writer(host):
        yield host.sleep(dsim.MS)
        call = sim.invoke("writer", "write", "precious")
        yield host.sleep(dsim.MS)
        call.ok()

    def reader(host):
        for beat in range(beats):
            yield host.sleep(dsim.MS)
            sim.emit("reconfigure" if beat == 20 else "beat")
        sim.invoke("reader", "read").ok(None)

    sim.check("register")
    network = dsim.Network(sim)
    network.host("writer", writer)
    network.host("reader", reader)


def assert_holds_the_evidence(steps):
    assert re.search("event invoke .*precious", steps)
    assert re.search("event ok .*write", steps)
    assert "event reconfigure" in steps
    assert re.search("event ok .*read", steps)
    assert steps.count("event beat") < 24


def test_a_report_shows_a_lost_write_that_is_not_in_the_causal_past(tmp_path):
    trace, out = str(tmp_path / "t.jsonl"), str(tmp_path / "r.zip")
    dsim.run(lost_write, trace=trace)
    report = make_report(trace, out, scenario=None, include_scenario=False, summarize=summary_of)
    assert_holds_the_evidence(report.summary.partition("steps that led to it")[2])


@pytest.mark.parametrize("beats", [100, 2_500])
def test_a_failed_test_shows_a_write_from_long_ago(beats):
    with pytest.raises(AssertionError) as failure:
        dsim.run(lost_write, options={"beats": beats}).assert_ok()
    assert_holds_the_evidence(str(failure.value).partition("Last steps")[2])
