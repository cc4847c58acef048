"""dsim demo"""

from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from dsim.cli.flags import JsonFlag
from dsim.cli.text.run_summary import result_lines
from dsim.cli.text.terminal import EXIT_STATUS, command, say, say_json

_BUG = "skip-log-check"
_MAX_SEEDS = 500


def demo(
    out: Annotated[
        str | None,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="Where the files go. [default: a new temporary folder]",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a bug in Raft, record it, replay it and verify it offline.

    Then find a race between threads, a transaction anomaly, and a desync in a game's logs.
    --json does only the first part.

    Example: dsim demo
    """
    import tempfile

    from dsim.runs.replay import replay
    from dsim.search.fuzz.inline import Inline
    from dsim.search.fuzz.search import Search
    from dsim.search.fuzz.target import Target
    from dsim_verify.files import verify_file

    tell = (lambda *lines: None) if as_json else say
    options = {"bug": _BUG}
    tell("1. Find. This Raft votes without comparing logs. Trying seeds under faults...")
    target = Target("raft", options)
    found = Search(target, range(_MAX_SEEDS)).run(Inline(target))
    seed = found.failures[0].seed
    folder = Path(out or tempfile.mkdtemp(prefix="dsim-demo-"))
    trace = str(folder / f"raft-{seed}.jsonl.gz")
    recorded = target.run(seed, trace)
    flags = ["--bug", _BUG, "--seed", str(seed), "--drawn"]
    tell("", f"2. Record.  $ {command('run', 'raft', *flags, '-o', trace)}")
    tell(*result_lines(f"raft, seed {seed}", recorded))

    replayed = replay(trace)
    same_run = replayed.difference is None and replayed.result.hash == recorded.hash
    tell("", f"3. Replay.  $ {command('replay', trace)}")
    tell(f"  {replayed.result.steps:,} steps, {'all the same' if same_run else 'NOT the same'}")
    tell(f"  hash       {replayed.result.hash}")

    offline = verify_file(trace).findings.violations
    same_verdict = offline == recorded.violations
    tell("", f"4. Verify, from the file alone.  $ {command('verify', trace)}")
    tell(*(f"  VIOLATED  {found.property}, at step {found.step:,}" for found in offline))

    if not (same_run and same_verdict):
        raise RuntimeError(f"the replay or the offline check of {trace} disagrees with its run")
    tell("", f"See what led to it:  {command('show', trace, '--past', str(offline[0].step))}")
    if as_json:
        say_json({"seed": seed, "trace": trace, "hash": recorded.hash, "steps": recorded.steps})
    else:
        _show_other_uses(folder.absolute() if str(folder).startswith("-") else folder)


def _show_other_uses(folder: Path) -> None:
    from dsim.cli.demo_inputs import RACY_SCRIPT, frame_log, write_skew

    script = _written(folder / "demo_shop.py", RACY_SCRIPT)
    say("", "5. Threads. In this ordinary Python script, two customers buy the last item.")
    _run("violated", "fuzz", script, "--seeds", str(_MAX_SEEDS), "-j", "1", "-o", str(folder))

    history = _written(folder / "demo_history.jsonl", write_skew())
    say("", "6. Transactions. In this history, each reads a key that the other writes.")
    _run("violated", "verify", history, "--level", "serializable")

    host = _written(folder / "demo_host.log", frame_log(("thrust", "wind", "drag")))
    guest = _written(folder / "demo_guest.log", frame_log(("thrust", "drag", "wind")))
    say("", "7. Games. These two logs are of peers that add the same floats in different orders.")
    _run("diverged", "diff", host, guest)
    say("", f"All of these bugs were planted. The files are in {folder}, for you to change.")


def _written(path: Path, text: str) -> str:
    """A file that the user has changed since an earlier demo is kept, and we take another name."""
    from dsim_traces.output import write_whole

    data = text.encode()
    others = (path.with_stem(f"{path.stem}_{number}") for number in count(2))
    free = next(
        each
        for each in chain([path], others)
        if not each.exists() or (each.is_file() and each.read_bytes() == data)
    )
    write_whole(str(free), [data])
    return str(free)


def _run(verdict: str, *arguments: str) -> None:
    """Runs the very command that it shows."""
    from dsim.cli.main import INTERNAL_FAULT, dispatch

    say(f"   $ {command(*arguments)}")
    status = dispatch(list(arguments))
    if status not in (*EXIT_STATUS.values(), INTERNAL_FAULT):  # Such as Ctrl-C, or a full disk
        raise typer.Exit(status)
    if status != EXIT_STATUS[verdict]:
        raise RuntimeError(f"{command(*arguments)} exited with {status}, and not as {verdict}")
