"""How an explanation reads."""

from dsim.cli.text.traces import COLUMN_TITLES, step_lines
from dsim.search.explain.explanation import Explanation
from dsim.search.explain.search import Jump
from dsim_traces.plans.text import describe

_BAR_CHARS = 20
_MAX_STEP_LINES = 6
_MAX_FAULTS_SHOWN = 12
_MAX_STREAMS_SHOWN = 4
# A point is listed if it is this far from the last that was.
_VISIBLE_CHANGE = 0.1
_DECISIVE_RISE = 0.3
_FUTURES = {
    "kept": "In the new runs, the faults come as planned.",
    "redrawn": "The seed drew the faults, so the new runs draw those yet to strike afresh too.",
    "left out": "Most seeds fail under this plan, so the new runs leave out faults yet to strike.",
}


def explanation_lines(explanation: Explanation, *, brief: bool = False) -> list[str]:
    """If `brief`, only the largest jump is spelt out."""
    jumps = explanation.jumps[:1] if brief else explanation.jumps
    parts = [
        _headline(explanation),
        *(_jump_lines(explanation, jump) for jump in jumps),
        _curve_lines(explanation),
        _fault_lines(explanation),
        _method_lines(explanation),
    ]
    return [line for part in parts if part for line in ("", *part)][1:]


def _headline(explanation: Explanation) -> list[str]:
    violation, start = explanation.violation, explanation.points[0]
    broke = f'"{violation.property}" broke at step {violation.step:,}.'
    if explanation.finding == "certain":
        return [
            f"{broke} That was certain from the start.",
            f"All {start.runs:,} other seeds fail too, so look at the code and the options.",
        ]
    if explanation.finding == "jump":
        jump = explanation.jumps[0]
        if jump.share - jump.share_before < _DECISIVE_RISE:
            return [f"{broke} No one step decided it. The chance rose most in step {jump.step:,}."]
        lead = violation.step - explanation.turning_step
        when = f", {lead:,} step{'s' * (lead != 1)} earlier" if lead > 0 else ""
        return [f"{broke} The run went wrong in step {explanation.turning_step:,}{when}."]
    low, high = explanation.steepest
    is_one = high.step - low.step == 1
    span = f"step {high.step:,}" if is_one else f"steps {low.step + 1:,} to {high.step:,}"
    most = f"It seems to rise most in {span}, from {low.share:.0%} to {high.share:.0%}."
    if explanation.finding == "gradual":
        return [f"{broke} No step stands out.", f"The chance starts at {start.share:.0%}. {most}"]
    return [
        f"{broke} The budget ran out before any step stood out.",
        f"The chance is only roughly known. {most}",
        "Run dsim explain on a shrunk trace, or with a larger --step-budget.",
    ]


def _jump_lines(explanation: Explanation, jump: Jump) -> list[str]:
    step = step_lines(*explanation.steps[jump.step])
    if (more := len(step) - _MAX_STEP_LINES) > 1:
        step[_MAX_STEP_LINES:] = [f"    ... {more:,} more effects"]
    streams = explanation.streams[jump.step]
    named = ", ".join(f'"{name}"' for name in streams[:_MAX_STREAMS_SHOWN])
    if (more := len(streams) - _MAX_STREAMS_SHOWN) > 0:
        named += f" and {more:,} more"
    return [
        f"Step {jump.step:,} raised the chance from {jump.share_before:.0%} to {jump.share:.0%}.",
        COLUMN_TITLES,
        *step,
        *([f"  It drew from {named}."] if streams else []),
        f"  In a test, {jump.before.failed} of {jump.before.runs} runs failed from just before it, "
        f"and {jump.after.failed} of {jump.after.runs} from just after.",
    ]


def _curve_lines(explanation: Explanation) -> list[str]:
    if explanation.finding == "certain":
        return []
    points = explanation.points
    marked = {0, points[-1].step, *(it.step - back for it in explanation.jumps for back in (0, 1))}
    lines, last = ["after step  chance"], 0.0
    for point in points:
        if point.step in marked or abs(point.share - last) >= _VISIBLE_CHANGE:
            bar, last = "#" * round(point.share * _BAR_CHARS), point.share
            lines.append(f"{point.step:>10,}  {point.share:>6.0%}  {bar}".rstrip())
    return lines


def _fault_lines(explanation: Explanation) -> list[str]:
    needed, total = explanation.needed, explanation.harmful_faults
    if not total:
        return []
    if not needed:
        return ["The failure needs no fault: the same seed fails without any."]
    count = f"{len(needed):,} of the plan's {total:,} fault{'s' * (total != 1)}"
    if explanation.is_narrowed:
        if len(needed) == total:
            count = "the plan's one fault" if total == 1 else "each of the plan's faults"
        without = "it" if len(needed) == 1 else "any one"
        title = f"The failure needs {count}. Without {without}, the same seed avoids it."
    else:
        title = f"The failure needs at most {count}. dsim shrink may remove more."
    lines = [
        f"  {'never struck' if it.step is None else f'step {it.step:,}':<12}  {describe(it.fault)}"
        for it in needed[:_MAX_FAULTS_SHOWN]
    ]
    if (more := len(needed) - _MAX_FAULTS_SHOWN) > 0:
        lines.append(f"  and {more:,} more")
    return [title, *lines]


def _method_lines(explanation: Explanation) -> list[str]:
    lines = [f"This took {explanation.runs:,} runs."]
    if explanation.harmful_faults:
        lines.append(_FUTURES[explanation.future])
    if explanation.unfinished_runs:
        lines.append(
            f"{explanation.unfinished_runs:,} had not ended within {explanation.max_steps:,} "
            "steps, and count as passing."
        )
    return lines + explanation.notes
