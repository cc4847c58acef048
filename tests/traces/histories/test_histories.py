import gzip
import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsim_traces import source
from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.pairing import Pairing, history_from_entries
from dsim_traces.histories.reading import is_event_log, read_history
from dsim_traces.histories.writing import write_history
from dsim_traces.source import Source

STEPS = [
    (0, "invoke", "write", 1),
    (1, "invoke", "read", None),
    (0, "ok", "write", 1),
    (1, "ok", "read", 1),
    (0, "invoke", "cas", [1, 2]),
    (0, "info", "cas", None),
]
ENTRIES = [dict(zip(("process", "type", "f", "value"), step, strict=True)) for step in STEPS]
COLUMNS = [
    f"{p}\t:{t}\t:{f}\t{json.dumps(v).replace('null', 'nil')}\t:note" for p, t, f, v in STEPS
]
SAMPLES = {
    "lines": "\n".join(map(json.dumps, ENTRIES)),
    "array": json.dumps(ENTRIES, indent=2),
    "indented": "\n".join(json.dumps(entry, indent=1) for entry in ENTRIES),
    "events": '{"event": "info"}\n'
    + "\n".join(json.dumps(entry).replace('"type"', '"event"') for entry in ENTRIES),
    "edn": """; A comment
        [#jepsen.history.Op{:index 0, :process 0, :type :invoke, :f :write, :value 1}
         {:process 1 :TYPE :Invoke
          :f :read} #_{:process 1 :type :fail :f :read}
         {:process :nemesis :type :info :f :start :value [:cut {"n1" #{"n2"}}]}
         {:process 0 :type :ok :f :write :value 1} {:process 1 :type :ok :f :read :value 1}
         {:process 0 :type :invoke :f :cas :value [1 2]}
         {:process 0 :type :info :f :cas :exception #error {:trace [[a.B c "B.java" -2]]}}]""",
    "history.txt": "\n".join([":nemesis\t:info\t:start\tCut off {", *COLUMNS]),
    "jepsen.log": "".join(
        "2024-01-01 10:00:00,001{GMT}\tINFO\t[main] jepsen.core: {:count 3 :ok :yes}\n"
        f"2024-01-01 10:00:00,002{{GMT}}\tINFO\t[jepsen worker 1] jepsen.util: {line}\n"
        for line in COLUMNS
    ),
    "csv": "client,op,input,output,call,return\n"
    '0,write,1,1,1,3\n1,read,,1,2,4\n0,cas,"[1,2]",,5,\n',
    "spreadsheet": "Run 7;;\nProcess;F;Value;Result;Start (ms);End_Time;Status\n"
    "0;CAS;[1 2];;2,5;9;timeout\n0;write;1;1;0,5;1,5;OK\n;;;;;;\n1;read;;1;1,5;2;\n",
    "porcupine": """[
        {"ClientId":0,"Input":{"Op":"write","Value":1},"Output":{"Value":1},"Call":1,"Return":2},
        {"ClientId":1,"Input":{"Op":"read"},"Output":{"Value":1},"Call":2,"Return":3},
        {"ClientId":0,"Input":{"Op":"cas","Value":[1,2]},"Call":4,"Return":null}]""",
}
INVOKE = '{"process":0,"type":"invoke","f":"read"}\n'
OK = INVOKE.replace("invoke", "ok")
HEADER = "process,f,value,call,return\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("histories")


@pytest.fixture(scope="module")
def read(folder):
    def read(data, watch=None):
        (folder / "h").write_bytes(data.encode() if isinstance(data, str) else data)
        with Source(folder / "h") as file:
            return read_history(file, watch)

    return read


def meaning(operations):
    """Written out as text, in which 1 is not true."""
    facts = [[op.f, op.key, op.value, op.result, op.status] for op in operations]
    pairs = product(operations, repeat=2)
    return json.dumps([facts, [a.status == "ok" and a.completed < b.invoked for a, b in pairs]])


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_operations(name, read, monkeypatch):
    expected = meaning(history_from_entries(ENTRIES).operations)
    text = SAMPLES[name]
    for data in text, gzip.compress(text.encode()), text.replace("\n", "\r\n").encode("utf-16"):
        assert meaning(read(data).operations) == expected
    lines = [op.invoked_at for op in read(text).operations]
    monkeypatch.setattr(source, "_CHUNK_BYTES", 7)
    monkeypatch.setattr(Source, "peek", lambda *_: text.encode())
    assert meaning(read(text).operations) == expected
    assert [op.invoked_at for op in read(text).operations] == lines


def test_an_indented_array_has_true_line_numbers(read):
    assert [op.invoked_at for op in read(SAMPLES["array"]).operations] == [2, 8, 26]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (" \n", None, "empty"),
        ("[]", None, "empty"),
        ("hello", 1, "not a history"),
        (OK, 1, "no open invocation"),
        (INVOKE + "\n" + INVOKE, 3, "from line 1 is open"),
        (INVOKE + OK.replace("read", "write"), 2, "completes 'write'"),
        (INVOKE.replace("}", ',"key":1}') + OK.replace("}", ',"key":true}'), 2, "key true"),
        (INVOKE + OK.replace("0", "false"), 2, "no open invocation"),
        (INVOKE + OK.replace("ok", "done"), 2, "none of invoke"),
        (INVOKE + OK.replace("ok", "info") + OK, 3, "late answer"),
        (INVOKE + OK.replace("}", ',"value":1,"value":2}'), 2, "twice"),
        (INVOKE + OK.replace("}", ',"value":1,"Value":2}'), 2, "twice"),
        (INVOKE + OK.replace("}", ',"value":' + "[" * 150 + "]" * 150 + "}"), 2, "nested"),
        (INVOKE + "[" * 500_000, 2, "nested"),
        (INVOKE + OK[:20], 2, "cut short"),
        ("[" + INVOKE, 1, "cut short"),
        ("{:process 0 :type :invoke :f :read}\n{:process 0", 2, "cut short"),
        ("{:process 0 :type :invoke :f :read :f :write}", 1, "twice"),
        ("0 :invoke :read nil\nINFO jepsen.util - 0 :o", 2, "cut short"),
        ("0 :invoke :read nil\n0 :ok :read", 2, "value is missing"),
        ("0 :invoke :read nil\n0 :ok :read two words", 2, "Quote"),
        (HEADER + "0,read,1,5,4", 2, "before the call"),
        (HEADER + "0,read,1,5", 2, "cut short"),
        (HEADER + "0,read,1,5,2024-01-01T00:00:00Z", 2, "earlier time is a number"),
        ('{"f":"read","start":1,"end":2,"return":3}', 1, "could both be"),
        ('{"f":"write","start":1,"end":2,"error":"timeout"}', 1, "no status"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_input_names_the_line_and_the_cause(text, line, cause, read):
    with pytest.raises(InputError) as caught:
        read(text)
    assert caught.value.line == line
    assert cause in caught.value.cause


def test_a_process_may_invoke_again_after_info(read):
    history = read(INVOKE + OK.replace("ok", "info") + INVOKE + OK)
    assert [op.status for op in history.operations] == ["info", "ok"]


def test_nemesis_entries_alone_are_no_operations(read):
    assert read("{:process :nemesis :type :info :f :start}").operations == []


def test_nanoseconds_order_rows_and_an_overlap_is_a_warning(read):
    at = "2024-01-01T00:00:00.00000000{}Z".format
    history = read(HEADER + f"0,w,1,{at(1)},{at(2)}\n0,w,2,{at(3)},{at(5)}\n0,w,3,{at(4)},{at(6)}")
    assert [(op.invoked, op.completed) for op in history.operations] == [(0, 1), (2, 4), (3, 5)]
    assert "line 3 and line 4" in history.warnings[0]


def test_an_unknown_column_is_a_warning(read):
    assert "'saw'" in read("f,saw,output,call,return\nread,3,4,1,2").warnings[0]


def test_watch_can_stop_a_long_read(read):
    calls = iter(range(2))
    with pytest.raises(ZeroDivisionError):
        read((INVOKE + OK) * 5000, lambda: 1 / (1 - next(calls)))


def test_a_live_pairing_keeps_nothing():
    pairing = Pairing(keep=False)
    begun = pairing.add(0, "invoke", "read", None, None, 1)
    assert pairing.add(0, "ok", "read", None, 3, 2) is begun
    assert (begun.result, pairing.operations) == (3, [])


def test_entries_from_python_count_from_one():
    with pytest.raises(UsageError, match="entry 2: "):
        history_from_entries([ENTRIES[0], ENTRIES[0]])


def test_only_a_log_without_client_entries_is_an_event_log(folder):
    for name, text in [*SAMPLES.items(), ("log", '{"event": "info", "node": "n1"}')]:
        (folder / "e").write_text(text)
        with Source(folder / "e") as file:
            assert is_event_log(file) == (name == "log")


TEXT = st.text(st.sampled_from('a1: ;"\\\n{é😀\u2028\udc80'), max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
ROWS = st.fixed_dictionaries(
    {
        "process": st.sampled_from([0, 1, True, "1"]),
        "f": st.sampled_from(["read", "two words"]),
        "key": st.sampled_from([None, 1, True, "1"]),
        "input": VALUES,
        "output": VALUES,
        "call": st.integers(0, 3),
        "return": st.none() | st.integers(3, 5),
    }
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ROWS, max_size=4))
def test_what_is_written_reads_back(folder, read, rows):
    operations = history_from_entries(rows).operations
    for path in folder / "w.edn", folder / "w.jsonl.gz":
        path.unlink(missing_ok=True)
        write_history(operations, path)
        assert meaning(read(path.read_bytes()).operations) == meaning(operations)


EDITS = st.tuples(
    st.integers(0, 999), st.integers(0, 3), st.sampled_from(b'{}[]"\\#_:;, \n\xff\0e9')
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(SAMPLES.values())), st.lists(EDITS, min_size=1, max_size=3))
def test_damaged_bytes_give_a_history_or_an_input_error(read, text, edits):
    data = bytearray(text.encode())
    for place, length, byte in edits:
        start = place % len(data)
        data[start : start + length] = [byte]
    try:
        ranks = [op.invoked for op in read(bytes(data)).operations]
    except InputError:
        return
    assert ranks == sorted(set(ranks))
