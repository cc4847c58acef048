"""Files that would take too much memory or time to read."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from dsim_traces import bundle, source, unpacking_limits
from dsim_traces.errors import UsageError
from dsim_traces.histories import edn, recording_file, text

LEADERS = [{"node": node, "event": "leader", "term": 3} for node in ("n1", "n2")]
ENTRY = '{"process": 0, "type": "invoke", "f": "write", "value": %s}'


def lines_of(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def verify(cli, content, *flags):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("verify", "file", *flags)


@pytest.mark.parametrize(
    ("start", "unit"),
    [("", "\n"), (lines_of(LEADERS), "{}\n"), ("jepsen.util\n", "x\n"), ("[]", "#_0 ")],
)
def test_gzip_of_many_short_lines_is_refused_long_before_its_size_is(cli, monkeypatch, start, unit):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_MARKS", 1_000)
    packed = gzip.compress((start + unit * 100_000).encode())
    assert "far more lines or brackets" in verify(cli, packed).err


def test_a_bundle_of_many_short_lines_is_refused(cli):
    with zipfile.ZipFile("zip", "w", zipfile.ZIP_DEFLATED) as archive:
        manifest = {"format": bundle.FORMAT, "version": 1, "files": [bundle.SHRUNK]}
        archive.writestr(bundle.MANIFEST, json.dumps(manifest))
        archive.writestr(bundle.SHRUNK, "\n" * 800_000)
    assert "far more lines or brackets" in cli("verify", "zip").err


def test_a_repetitive_log_needs_no_allowance(cli, monkeypatch):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_MARKS", 0)
    log = lines_of({"node": "n1", "event": "leader", "term": term} for term in range(2_000))
    assert verify(cli, gzip.compress(log.encode())).status == 0


def test_endless_blank_lines_are_refused(cli):
    assert "over 1,000,000 blank lines" in verify(cli, "\n" * 1_100_000).err


@pytest.mark.parametrize(
    "template",
    [ENTRY, f"[{ENTRY}]", '{"event": "leader", "x": %s}\n', "{:process 0 :value %s}"],
)
def test_an_entry_of_too_many_values_is_refused(cli, monkeypatch, template):
    for module in (source, text):
        monkeypatch.setattr(module, "MAX_VALUES", 100)
    monkeypatch.setattr(edn, "MAX_EDN_TOKENS", 100)
    monkeypatch.setattr(source, "_CHUNK_BYTES", 64)
    monkeypatch.setattr(source.Source, "peek", _short_peek)
    value = json.dumps([[[1]]] * 200).replace(",", "" if template[1] == ":" else ",")
    assert (
        " values" in verify(cli, template % value, *["--model", "raft"] * ("event" in template)).err
    )


def _short_peek(self, size=0, peek=source.Source.peek):
    return peek(self, 64)


def test_the_recorder_refuses_a_value_that_could_not_be_read(monkeypatch):
    monkeypatch.setattr(recording_file, "_MAX_VALUES", 10)
    with pytest.raises(UsageError, match="over 10 values"):
        recording_file.encoded([0] * 11, "the value")
