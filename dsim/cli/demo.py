"""dsim demo"""

from pathlib import Path
from typing import Annotated

import typer

from dsim.cli.flags import JsonFlag
from dsim.cli.text.run_summary import result_lines
from dsim.cli.text.terminal import command, say, say_json

_BUG = "skip-log-check"
_MAX_SEEDS = 500


def demo(
    out: Annotated[
        str | None,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="Where the trace goes. [default: a new temporary folder]",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a bug in Raft, record it, replay it and verify it offline.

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
    trace = str(Path(out or tempfile.mkdtemp(prefix="dsim-demo-")) / f"raft-{seed}.jsonl.gz")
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
