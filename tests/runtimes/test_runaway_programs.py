"""A program that would fill the machine's memory is refused, with the cause."""

import textwrap
from pathlib import Path

import pytest

import dsim
from dsim.runtimes.programs.echo import Echo
from dsim_traces.errors import UsageError

SPACE = "dsim.world.files.space"
RUNAWAYS = {
    "threads at once": (
        "dsim.runtimes.threads.process.MAX_THREADS",
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
    ),
    "files and sockets open": (
        "dsim.runtimes.system.descriptors.MAX_DESCRIPTORS",
        "os.open('/dev/null', os.O_RDONLY)",
    ),
    "changes to files": (f"{SPACE}.MAX_CHANGES_PER_STEP", "os.mkdir(f'd{number}')"),
    "MiB of memory": (f"{SPACE}.MAX_DISK_BYTES", "Path('data').write_bytes(bytes(100))"),
    "of datagrams": (
        "dsim.world.net.udp.MAX_BYTES_PER_STEP",
        "with socket.socket(type=socket.SOCK_DGRAM) as s: s.sendto(b'x', ('127.0.0.1', 9))",
    ),
}
IMPORTS = "import os, socket, threading\nfrom pathlib import Path\n"


def run_program(code):
    def scenario(sim):
        dsim.Network(sim).host("main", dsim.program("-c", IMPORTS + textwrap.dedent(code)))

    return dsim.run(scenario)


@pytest.mark.parametrize("cause", RUNAWAYS)
def test_a_runaway_program_is_refused_and_cannot_pass_by_catching_that(cause, monkeypatch):
    limit, statement = RUNAWAYS[cause]
    monkeypatch.setattr(limit, 20)
    loop = f"for number in range(50):\n    {statement}\n"
    with pytest.raises(UsageError, match=f"{cause}.*past dsim's limit"):
        run_program(loop)
    caught = run_program(f"try:\n{textwrap.indent(loop, '    ')}except Exception:\n    pass")
    assert caught.verdict == "unknown"


def test_a_sparse_file_is_refused_before_it_takes_memory():
    with pytest.raises(UsageError, match="1,024 MiB of memory"):
        run_program("with open('data', 'wb') as file: file.truncate(2**33)")


def test_files_that_are_removed_or_rewritten_give_their_space_back(monkeypatch):
    monkeypatch.setattr(f"{SPACE}.MAX_DISK_BYTES", 100_000)
    result = run_program("""
        for number in range(20):
            Path("kept").write_bytes(bytes([number]) * 30_000)
            Path(f"gone{number}").write_bytes(bytes(30_000))
            os.remove(f"gone{number}")
        assert Path("kept").read_bytes() == bytes([19]) * 30_000
    """)
    assert result.verdict == "ok"


def test_unsynced_writes_reach_the_disk_once_they_pile_up(monkeypatch):
    monkeypatch.setattr(f"{SPACE}.WRITE_BACK_BYTES", 25_000)
    sizes = []

    def writer(host):
        with Path("log").open("ab", buffering=0) as file:
            sizes.append(file.tell())
            for _ in range(4):
                file.write(bytes(10_000))

    dsim.run(lambda sim: dsim.Network(sim).host("a", writer), faults=["at 1s crash a for 1s"])
    assert sizes == [0, 30_000]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("'x' * 100, end=''", "printed a line of over"),
        ("""'{"src":"n0","dest":"n1","body":{}}'""", "messages are in flight"),
    ],
)
def test_a_maelstrom_node_that_floods_is_refused(output, cause, monkeypatch, tmp_path):
    for name in "MAX_LINE_BYTES", "MAX_MESSAGES_IN_FLIGHT", "_COUNT_EVERY":
        monkeypatch.setattr(f"dsim.maelstrom_harness.node.{name}", 200)
    (node := tmp_path / "node.py").write_text(f"for _ in range(999): print({output}, flush=True)")
    scenario = dsim.maelstrom(node, "echo", nodes=2)
    with pytest.raises(UsageError, match=cause):
        dsim.run(lambda sim: scenario(sim))


def test_output_is_not_held_back_without_end(monkeypatch, capsys):
    monkeypatch.setattr("dsim.runtimes.programs.echo.MAX_HELD_CHARS", 1_000)
    echo = Echo(may_repeat=True)
    echo.show("stdout", "first\n", may_differ=True)
    assert not capsys.readouterr().out
    echo.show("stdout", "x" * 1_000, may_differ=True)
    assert capsys.readouterr().out == "first\n" + "x" * 1_000
