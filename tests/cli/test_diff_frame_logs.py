"""`dsim diff`, `verify` and `view` on logs as games write them."""

import json
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from dsim_traces.frame_names import Naming
from dsim_traces.source import Source
from dsim_verify.netcode.floats import is_one_float32
from dsim_verify.netcode.log_comparison import Comparison
from dsim_verify.netcode.log_diff import diff_logs


def lines(*records):
    return "".join(f"{json.dumps(each)}\n" for each in records)


def states(*values):
    return lines(*({"frame": at, "state": state} for at, state in enumerate(values, 1)))


@pytest.fixture
def compare(cli):
    """Gives diff's JSON, having checked that verify finds the same frame."""

    def run(left, right, *flags):
        Path("a.log").write_text(left, "utf-8")
        Path("b.log").write_text(right, "utf-8")
        done = cli("diff", "a.log", "b.log", "--json", *flags)
        assert done.status in (0, 3, 4), done.err
        checked = cli("verify", "a.log", "b.log", "--json", *flags)
        assert checked.status == {0: 0, 3: 3, 4: 1}[done.status]
        first, second = map(json.loads, checked.out.splitlines())
        assert (first["file"], second["file"]) == ("a.log", "b.log")
        if done.status == 4:
            assert first["violations"][0]["details"]["frame"] == done.json["frame"]
        return done.json

    return run


def places(result):
    return [(each["kind"], each["place"]) for each in result["fields"]]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", '{"FrameNumber":@,"State_Hash":$}'),
        ("", '{"event":"tick","tick":@,"crc":"$"}'),
        ("starting {now}\n", '12:00:0$ [INFO] {main} {"tick":@,"hash":$} (game.cpp:7)'),
        ("", '{"level":"INFO","fields":{"state":"{\\"x\\":$}"},"span":{"frame":@,"name":"s"}}'),
        ("", '{"frame":@,"state":{"a":-nan(ind),"b":-inf,"c":"nan, inf","x":$}}'),
        ("", '{"frame":@,"checksum":7,"entities":[{"x":$}]}'),
        ("", '{"frame":@,"id":1,"x":$}\n{"frame":@,"id":2,"x":0}'),
        ("Tick;Entity;Level;Ping\n", "@;1;$,5;$\n@;2;nan;3"),
        ("frame,entity,hash\n", "@,1,$\n@,2,ff"),
        ("", '{"frame":@,"ships":[{"id":1,"fuel":$}]}'),
        ("frame,gold\n", "@,$\n@,0"),
    ],
)
def test_each_way_of_logging_gives_the_first_frame(compare, header, line):
    def log(*values):
        rows = (line.replace("@", str(at)).replace("$", str(v)) for at, v in enumerate(values, 1))
        return header + "\n".join(rows) + "\n"

    assert compare(log(1, 2, 3), log(1, 2, 3))["frames"] == 3
    found = compare(log(1, 2, 3), log(1, 5, 6))
    assert (found["frame"], found["agreed"], found["peer"], found["other"]) == (2, 1, "a", "b")


def test_two_spellings_of_one_state_agree(compare):
    table = "frame,id,x,y\n1,7,1234.5,-2.5\n"
    swedish = "Frame;Id;X;Y;Note\n-;-;m;m;-\n1;7;1\u00a0234,5;\u22122,5;new\n"
    assert "Note" in compare(table, swedish)["warnings"][0]
    quoted = '{"frame":1,"entities":[{"id":"7","x":"1234.5","y":-2.5,},]}\n'
    assert compare(table, quoted)["verdict"] == "ok"
    assert compare(table, "frame,id,u,v\n1,7,0,0\n")["verdict"] == "diverged"


def test_numbers_too_large_for_a_double_are_infinities(compare):
    logs = (f'{{"frame":1,"state":{number}}}\n' for number in ("1e999", "-inf"))
    assert compare(*logs)["values"] == {"a": "Infinity", "b": "-Infinity"}


def test_a_flag_names_the_fields(compare, cli):
    logs = [lines({"sim": {"n": 4}, "gold": gold, "wood": 1}) for gold in (1, 2)]
    found = compare(*logs, "--field", "frame=sim.n", "--field", "state=gold,wood")
    assert (found["frame"], places(found)) == (4, [("value", "gold")])
    assert "--field" in cli("diff", "a.log", "b.log").err
    typo = cli("diff", "a.log", "b.log", "--field", "frame=sim.n", "--field", "state=wood,glod")
    assert (typo.status, "glod" in typo.err) == (2, True)


@pytest.mark.parametrize(
    "whole",
    [
        states({"x": [1.25, "a}"]}, {"x": [-2.5e-7, True], "y": {"z": None}, "w": "é\\"}),
        "frame,id,x,y\n1,1,0.5,1.25\n1,2,0.5,1.25\n2,1,0.75,1.25\n2,2,0.75,-1.25\n",
        "frame,checksum\n9,ab12\n10,cd34\n",
    ],
)
def test_a_crash_at_any_byte_of_the_last_line_is_no_desync(cli, whole):
    Path("a").write_text(whole)
    for end in range(whole.rindex("\n", 0, -1) + 2, len(whole)):
        Path("b").write_text(whole[:end])
        found = diff_logs(lambda: Source("a"), lambda: Source("b"), Naming(), Comparison())
        assert found.verdict == "ok", whole[:end]


def test_a_cut_hides_no_desync_before_it(compare):
    table = "frame,id,x,y\n1,1,0.5,1\n1,2,0.5,1\n"
    assert compare(table, "frame,id,x,y\n1,1,0.6,1\n1,2,0.")["frame"] == 1
    assert compare(table + "2,1,0.5,1\n", "frame,id,x,y\n1,1,0.5,1\n2,1,0.")["frame"] == 1


def test_logs_with_nothing_in_common_are_not_ok(compare):
    summed = lines({"frame": 1, "checksum": 1})
    assert compare(summed, lines({"frame": 2, "checksum": 1}))["verdict"] == "unknown"
    assert compare(summed, states(1))["verdict"] == "unknown"


def test_entities_are_matched_by_id(compare):
    seven, nine, ten = ({"id": each, "x": each} for each in (7, 9, 10))
    ours = states({"e": [seven, nine, ten]})
    found = compare(ours, states({"e": [nine, {"Id": 10, "X": 0}]}))
    assert places(found) == [("missing", "e[id=7]"), ("value", "e[id=10].x")]
    assert found["fields"][1]["values"] == {"a": 10, "b": 0}
    reordered = states({"e": [nine, seven, ten]})
    assert places(compare(ours, reordered)) == [("order", "e")]
    assert compare(ours, reordered, "--any-order")["verdict"] == "ok"


@pytest.mark.parametrize(
    ("one", "other", "flags", "verdict"),
    [
        (0.1, 0.100000001, (), "ok"),
        (0.1, 0.10000000149011612, (), "ok"),
        (0.1, 0.100000001, ("--tolerance", 0), "diverged"),
        (0.3, 0.30000000000000004, (), "diverged"),
        (0.1, 0.100000002, (), "diverged"),
        (16777216.0, 16777217.0, (), "diverged"),
        (1e-60, 0.0, (), "diverged"),
        (1.0, 1.001, ("--tolerance", 0.01), "ok"),
        (1, 2, ("--tolerance", 5), "diverged"),
        (1.0, float("nan"), ("--tolerance", 5), "diverged"),
        (1.0, 2.0, ("--ignore", "x"), "ok"),
    ],
)
def test_numbers_differ_only_if_they_are_other_numbers(compare, one, other, flags, verdict):
    assert compare(states({"x": one}), states({"x": other}), *flags)["verdict"] == verdict


def test_every_print_of_a_float32_is_the_same_and_no_nearby_double_is():
    rng = random.Random(1)
    for _ in range(500):
        double = rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        (single,) = struct.unpack("f", struct.pack("f", double))
        assert is_one_float32(float(f"{single:.9g}"), single)
        assert not is_one_float32(double, double * (1 + 1e-12))


def test_the_report_has_the_distance_and_the_growth(compare):
    found = compare(states(*[{"x": 1.0}] * 6), states(*({"x": 1 + n * 2**-23} for n in range(6))))
    assert (found["fields"][0]["ulps"], found["fields"][0]["float_bits"]) == (1, 32)
    growth = [(each["frame"], each["largest"] * 2**23) for each in found["growth"]]
    assert (growth, "shift" in found) == ([(2, 1), (3, 2), (6, 5)], False)


def test_a_shift_of_one_frame_is_named(compare):
    assert compare(states(1, 2, 3, 4), states(0, 1, 2, 3))["shift"] == 1
    assert compare(states(0, 1, 2, 3), states(1, 2, 3, 4))["shift"] == -1
    assert "shift" not in compare(states(1, 2, 3, 4), states(0, 1, 2, 9))


def test_rows_far_out_of_order_give_the_same_frame(compare):
    def log(odd):
        rows = (f"{at},{id},{int((at, id) == odd)}\n" for id in (1, 2) for at in range(500))
        return "frame,id,x\n" + "".join(rows)

    assert compare(log(None), log((7, 1)))["frame"] == 7


def test_whole_logs_and_unrelated_files_are_still_checked_one_by_one(cli):
    for name, checksum in (("one", 1), ("two", 2)):
        peers = (f"{name}{n}" for n in (1, 2))
        Path(name).write_text(
            lines(*({"peer": p, "frame": 1, "checksum": checksum} for p in peers))
        )
    Path("part").write_text(lines({"frame": 1, "checksum": 3}))
    assert cli("verify", "one", "two").status == 0
    assert cli("verify", "one", "part").status == 3
    assert cli("verify", "part", "./part").status == 3
    assert cli("view", "one", "two").status == 2


def test_view_takes_a_file_for_each_peer(cli):
    for peer in ("left", "right"):
        Path(peer).mkdir()
        Path(peer, "game.log").write_text(states({"x": peer}))
    assert cli("view", "left/game.log", "right/game.log", "-o", "page.html").status == 0
    assert "left, right: violated" in Path("page.html").read_text("utf-8")


def test_a_build_with_fused_multiply_add_gives_the_first_frame_and_field(compare):
    processor = Path("/proc/cpuinfo")
    if not (shutil.which("c++") and processor.exists() and "fma" in processor.read_text().split()):
        pytest.skip("needs a C++ compiler and a processor with FMA")
    source = Path(__file__).parents[1] / "support" / "falling_bodies.cpp"
    logs, bits = [], []
    for flags in (["-ffp-contract=off"], ["-ffp-contract=fast", "-mfma"]):
        subprocess.run(["c++", "-O2", *flags, source, "-o", "game"], check=True)
        logs.append(subprocess.check_output(["./game"], text=True))
        bits.append(subprocess.check_output(["./game", "bits"], text=True).split())
    at = next(at for at, (one, other) in enumerate(zip(*bits, strict=True)) if one != other)
    found = compare(*logs)
    assert found["frame"] == at // 6 + 1
    assert found["fields"][0]["place"] == f"bodies[id={at % 6 // 2}].{('vy', 'y')[at % 2]}"
    assert found["fields"][0]["ulps"] == abs(int(bits[0][at]) - int(bits[1][at]))


def in_parts(first_checksum):
    parts = {"ai": first_checksum, "physics": 7}.items()
    return lines(*({"tick": at, "system": k, "hash": v} for at in range(1, 6) for k, v in parts))


def test_a_desync_in_an_earlier_line_of_each_frame_does_not_pass(compare):
    assert compare(in_parts(1), in_parts(1))["verdict"] == "ok"
    assert "--field id=NAME" in compare(in_parts(1), in_parts(2))["reason"]
    named = compare(in_parts(1), in_parts(2), "--field", "id=system")
    assert places(named) == [("value", "entities[id=ai].checksum")]


def test_rollbacks_in_every_frame_are_not_taken_for_parts(compare):
    def log(guess):
        steps = [((at - 2, 0), (at - 1, guess), (at, guess)) for at in range(3, 12)]
        pairs = [*(pair for step in steps for pair in step), (10, 0), (11, 0)]
        return lines(*({"tick": at, "hash": checksum} for at, checksum in pairs))

    assert compare(log(1), log(2))["verdict"] == "ok"


def test_only_the_camera_is_left_out_of_the_columns_that_start_like_it(compare):
    result = compare(*(f"tick,entity,cam_x,camps\n1,7,{n},{n}\n" for n in (1, 2)))
    assert places(result) == [("value", "entities[id=7].camps")]
