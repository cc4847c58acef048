import gzip
import json
from hashlib import sha256

import pytest

from dsim_traces import chain, source, unpacking_limits
from dsim_traces.errors import CutShortError, InputError
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source
from sample_traces import HEADER, sample_steps, step, write_trace

STEP_NUMBERS = range(1, len(sample_steps()) + 1)


@pytest.fixture
def lines(tmp_path):
    return write_trace(tmp_path / "whole.jsonl").read_bytes().splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def call(*pieces, partial=False):
        (tmp_path / "t").unlink(missing_ok=True)  # Rewriting a file makes ext4 wait for the disk.
        (tmp_path / "t").write_bytes(b"".join(pieces))
        with Source(tmp_path / "t") as opened:
            reader = TraceReader(opened, partial=partial)
            return reader, list(reader.steps())

    return call


def test_what_was_written_is_read_back(lines, read):
    reader, steps = read(*lines)
    assert (reader.header, steps, reader.footer.steps) == (HEADER, sample_steps(), 9)


def test_the_same_steps_give_the_same_gzip_bytes(tmp_path):
    first, second = (write_trace(tmp_path / name).read_bytes() for name in ("a.gz", "b.gz"))
    assert first == second
    assert first[4:8] == bytes(4)


@pytest.mark.parametrize("number", STEP_NUMBERS)
def test_a_changed_removed_repeated_or_swapped_step_is_refused_by_number(lines, read, number):
    before, line, after = lines[:number], lines[number], lines[number + 1 :]
    damaged = [
        [line.replace(b'"kind":"', b'"kind":"x'), *after],
        [b"x\n", *after],
        after,
        [after[0], line, *after[1:]],
    ]
    if number > 1:
        damaged.append([before[-1], line, *after])
    for rest in damaged:
        with pytest.raises(InputError, match=rf"line {number + 1}: .*step {number}\b") as caught:
            read(*before, *rest, partial=True)
        assert "altered" in str(caught.value)


def test_no_changed_byte_passes_as_whole(lines, read):
    data = b"".join(lines).rstrip()
    for at in range(len(data)):
        with pytest.raises(InputError):
            read(data[:at], bytes([data[at] ^ 1]), data[at + 1 :])


def test_a_line_after_the_footer_is_refused(lines, read):
    for extra in (lines[1], lines[-1], b"x"):
        with pytest.raises(InputError, match=r"line 12: .* goes on after its footer"):
            read(*lines, extra, partial=True)


def test_a_broken_footer_does_not_pass_for_a_cut(lines, read):
    with pytest.raises(InputError, match="the footer is altered"):
        read(*lines[:-1], lines[-1].replace(b"}\n", b",}\n"), partial=True)


def test_the_header_of_another_trace_is_refused(lines, read, tmp_path):
    other = write_trace(tmp_path / "other", seed=8).read_bytes().splitlines(keepends=True)
    with pytest.raises(InputError, match="line 1: the header is altered"):
        read(other[0], *lines[1:])


@pytest.mark.parametrize("name", ["cut.jsonl", "cut.jsonl.gz"])
def test_a_file_cut_at_any_byte_is_never_whole_and_gives_its_whole_steps(read, tmp_path, name):
    data = write_trace(tmp_path / name).read_bytes()
    counts = []
    for size in range(len(data) - (not name.endswith(".gz"))):  # The last line feed is optional.
        with pytest.raises(InputError) as caught:
            read(data[:size])
        try:
            reader, steps = read(data[:size], partial=True)
        except InputError:
            assert not counts, "only a cut in the header leaves nothing to read"
            continue
        assert caught.type is CutShortError
        assert reader.cut_short
        assert reader.footer is None
        assert steps == sample_steps()[: len(steps)]
        counts.append(len(steps))
    assert counts == sorted(counts)
    assert set(counts) >= set(STEP_NUMBERS)


def test_a_newer_version_is_refused_by_name(read):
    with pytest.raises(InputError, match=r"format version 3.*Upgrade dsim"):
        read(b'{"format":"dsim-trace","version":3}\n')


def reformatted(text):
    objects = [dict(reversed(json.loads(line).items())) for line in text.split("\n")[:-1]]
    return "\n".join(map(json.dumps, objects)).encode()


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: text.replace("\n", " \n\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "two gzip members": lambda text: b"".join(
        gzip.compress(part.encode()) for part in (text[:99], text[99:])
    ),
    "reformatted": reformatted,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_saved_another_way_reads_the_same(lines, read, form):
    reader, steps = read(SAVED[form](b"".join(lines).decode()))
    assert (reader.header, steps, reader.footer) == (HEADER, sample_steps(), read(*lines)[0].footer)


@pytest.mark.parametrize(
    "wrong", [{"cause": 1}, {"step": 2}, {"time": "0"}, {"node": 1}, {"effects": [{"send": 1}]}]
)
def test_a_good_hash_does_not_vouch_for_the_shape(read, tmp_path, wrong):
    path = write_trace(tmp_path / "odd", [step(1, 0, 0, "setup") | wrong])
    with pytest.raises(InputError, match="step 1 does not have the fields"):
        read(path.read_bytes())


def test_nesting_past_the_limit_is_refused(read, tmp_path):
    body = chain.canonical(step(1, 0, 0, "fault", fault=None))
    path = write_trace(tmp_path / "deep", [body.replace(b"null", b"[" * 254 + b"]" * 254)])
    with pytest.raises(InputError, match=r"line 2: .*nested over 254"):
        read(path.read_bytes())


def test_a_line_past_the_limit_is_refused(lines, read, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 2: the line is over 1 MiB"):
        read(lines[0], b"x" * (2 << 20))


def test_gzip_that_inflates_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_BYTES", 0)
    with pytest.raises(InputError, match="inflates to over 250 times"):
        read(gzip.compress(b" " * (2 << 20)))


def test_the_text_that_is_hashed_is_pinned():
    floats = [1.0, -0.0, 0.1, 1e15, 1e16, 1.5e300, 1e-5, 1e-6, 5e-324]
    assert chain.canonical(floats) == (
        b"[1.0,-0.0,0.1,1000000000000000.0,1e+16,1.5e+300,0.00001,1e-6,5e-324]"
    )
    assert chain.canonical({"é": "\x1f\n/", "B": 1, "a": 2}).decode() == (
        '{"B":1,"a":2,"é":"\\u001f\\n/"}'
    )
    assert chain.link(chain.GENESIS, b"{}") == sha256(bytes(32) + b"{}").digest()


@pytest.mark.parametrize(
    "layout",
    [
        lambda records: json.dumps(records),
        lambda records: "".join(json.dumps(each, indent=2) for each in records),
        lambda records: "\n".join(["// Friday's failure", *map(json.dumps, records)]),
    ],
)
def test_a_trace_in_another_layout_is_not_taken_for_a_log(lines, cli, tmp_path, layout):
    (tmp_path / "saved").write_text(layout(list(map(json.loads, lines))))
    refused = cli("verify", "saved")
    assert refused.status == 2
    assert "one object a line" in refused.err
