import json
import os
import subprocess
import sys

import pytest

import dsim

INIT = {"src": "c0", "dest": "n0", "body": {"type": "init", "msg_id": 1}}
STYLES = {
    "lines": "for line in sys.stdin: print(answer(line), flush=True)",
    "input": "while True: print(answer(input()))",
    "fileinput": "for line in fileinput.input(): print(answer(line), flush=True)",
    "reopened": """
        out = open(1, "w", buffering=1)
        for line in open("/dev/stdin"): print(answer(line), file=out)
    """,
    "descriptors": """
        while select.select([0], [], []) and (data := os.read(0, 65536)):
            for line in data.splitlines(): os.write(1, answer(line).encode() + b"\\n")
    """,
    "not blocking": """
        os.set_blocking(0, False)
        while True:
            if line := sys.stdin.buffer.readline(): print(answer(line), flush=True)
            else: time.sleep(0.05)
    """,
    "spinning": """
        while True:
            if select.select([sys.stdin], [], [], 0)[0]:
                print(answer(sys.stdin.readline()), flush=True)
    """,
    "two readers": """
        def serve():
            while line := sys.stdin.buffer.readline(): os.write(1, answer(line).encode() + b"\\n")
        threading.Thread(target=serve).start()
        serve()
    """,
    "executor": """
        async def main():
            while True:
                line = await asyncio.get_running_loop().run_in_executor(None, input)
                print(answer(line), flush=True)
        asyncio.run(main())
    """,
    "transports": """
        async def main():
            loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
            out, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
            async for line in reader: out.write(answer(line).encode() + b"\\n")
        asyncio.run(main())
    """,
}


def run(path, **options):
    return dsim.run(dsim.maelstrom(path, "echo", **{"nodes": 1, "duration": "2s", **options}))


@pytest.mark.parametrize("style", STYLES)
def test_a_node_answers_as_it_does_on_real_pipes(write_node, style):
    path, pipe = write_node(STYLES[style]), subprocess.PIPE
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen([sys.executable, path], stdin=pipe, stdout=pipe, env=env) as real:
        os.write(real.stdin.fileno(), json.dumps(INIT).encode() + b"\n")
        line = real.stdout.readline()
        real.kill()
    assert json.loads(line)["body"] == {"type": "init_ok", "in_reply_to": 1}
    result = run(path, nodes=2)
    result.assert_ok()
    assert result.stats["answered"] == result.stats["operations"] > 3


def test_a_node_that_spins_on_its_input_stays_quick_to_notice_it(write_node):
    assert run(write_node(STYLES["spinning"]), duration="10s", rate=1).stats["latency_max_ms"] < 1


def serving(statement):
    return f"for line in sys.stdin: {statement}; sys.stdout.flush()"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print('hello', flush=True); input()", ["n0 printed `hello`. That is not JSON."]),
        ("print('\\x1b[2J', flush=True); input()", ["`'\\x1b[2J'`"]),
        ("print('[1]', flush=True); input()", ["`[1]`", 'Expected an object with "src"']),
        (serving("print(answer(line).replace('c0', 'c9'))"), ['"c9"', 'Expected "dest" to name']),
        (serving("print(answer(line).replace('_ok', ''))"), ['Expected "type" to be "init_ok"']),
        (serving("print(answer(line, echo=float('nan')))"), ["NaN", "not JSON"]),
        (serving("print(answer(line, type='ok'))"), ['"type":"ok"', '"echo_ok" or "error"']),
        (serving("print(answer(line, type='error'))"), ['an integer "code"']),
        (serving("print(answer(line, more=1))"), ['"more":1', "Maelstrom refuses `more`"]),
        (serving("print(answer(line, in_reply_to=None))"), ['Expected "in_reply_to" to be 1']),
        (serving("print(answer(line).replace('\"echo\"', '\"e\"'))"), ['Expected "echo" to be']),
        (serving("pass"), ['n0 did not answer `{"src":"c0"', '"type": "init_ok"']),
        (serving("print(answer(line), end='')"), ["but did not end the line"]),
        ("for line in sys.stdin: print(answer(line))", ["but did not flush standard output"]),
        ("pass", ["n0 exited before it answered"]),
        ("print(answer(input()))", ["n0 exited. A node must go on"]),
        ("sys.exit(3)", ["exited with status 3"]),
    ],
)
def test_a_mistake_is_quoted_with_what_was_expected(write_node, code, said):
    message = run(write_node(code)).violations[0].message
    assert all(part in message for part in said), message


def test_the_first_line_can_switch_buffering_off(write_node):
    code = "for line in sys.stdin: print(answer(line))"
    run(write_node(code, "#!/usr/bin/env -S python3 -u\n")).assert_ok()


def test_a_request_can_be_passed_on_in_the_clients_name(write_node):
    path = write_node("""
        for line in sys.stdin:
            message = json.loads(line)
            is_mine = message["dest"] == "n0" or message["body"]["type"] == "init"
            print(answer(line) if is_mine else json.dumps({**message, "dest": "n0"}), flush=True)
    """)
    result = run(path, nodes=2)
    assert (result.verdict, result.stats["msgs_per_op"] > 0) == ("ok", True)


def test_a_scripts_own_descriptors_are_its_standard_streams(tmp_path):
    (tmp_path / "raw.py").write_text(
        "import os, select\n"
        "assert select.select([0], [], [])[0] == [0] and os.read(0, 9) == b''\n"
        "os.write(2, b'straight to two\\n')\n"
    )
    dsim.run(tmp_path / "raw.py", trace=tmp_path / "t.jsonl").assert_ok()
    assert "straight to two" in (tmp_path / "t.jsonl").read_text()
