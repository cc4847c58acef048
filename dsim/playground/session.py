"""Paces the playground by the wall clock, and answers the pages that watch it.

A page gets an update only when it has asked for one. So nothing piles up for a page that is hidden
or stalled, and it holds no one else back.
"""

import asyncio
import re
import shlex
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from dsim.playground import requests
from dsim.playground.playground import Playground
from dsim.playground.requests import Pace, Ping, Ready, Save, Setup
from dsim.playground.scenario_run import OwnScenario
from dsim.playground.spool import Trace
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError

_TICK_S = 0.025
# A machine that cannot keep the speed runs slower, and stays quick to answer.
_WORK_PER_TICK_S = 0.04
_LONGEST_TICK_S = 0.25
_SLICE_US = 20 * MS
_DOWNLOADS_KEPT = 8

Message = dict[str, object]


@dataclass(eq=False)
class Tab:
    is_ready: bool = False
    # Set when there is something that the page has not been told.
    has_news: bool = True
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    # The number of the run that it shows, and how many steps it has of each side.
    run: int = 0
    seen: list[int] = field(default_factory=list)


class Session:
    """`complain` is given the traceback of a fault in dsim itself."""

    def __init__(
        self, complain: Callable[[str], object], own: OwnScenario | None = None, seed: int = 1
    ) -> None:
        self.playground = Playground(Setup(seed=seed), own)
        self.tabs: set[Tab] = set()
        self.downloads: dict[str, Trace] = {}
        self._complain = complain
        self._run = 1
        self._saves = 0
        self._pace = Pace(paused=False, speed=0.25)

    def answer(self, tab: Tab, text: object) -> Message | None:
        try:
            old = self.playground
            request = requests.parse(text, old.hosts.servers, len(old.panes))
            match request:
                case Ready():
                    tab.is_ready = True
                    tab.wake.set()
                    return None
                case Ping():
                    return {"type": "pong"}
                case Save(side):
                    return self._save(side)
                case Pace():
                    self._pace = request
                case Setup():
                    self.playground = Playground(request, old.own)
                    self._run += 1
                    old.close()
                case _:
                    self.playground.act(request)
        except UsageError as error:
            return {"type": "error", "message": str(error)}
        except OSError as error:
            cause = f"a temporary file cannot be written: {error.strerror or error}"
            return {"type": "error", "message": cause}
        except Exception:
            self._give_up()
        self._announce()
        return None

    def update_for(self, tab: Tab) -> Message | None:
        if not (tab.is_ready and tab.has_news):
            return None
        report = self.playground.report(tab.seen if tab.run == self._run else None)
        tab.is_ready = tab.has_news = False
        tab.run, tab.seen = self._run, self.playground.counts()
        return {"type": "update", "run": self._run, "pace": self._pace, **report}

    async def keep_pace(self) -> None:
        """Time stands still while no page is open."""
        clock = asyncio.get_running_loop().time
        last = clock()
        while True:
            await asyncio.sleep(_TICK_S)
            passed_s, last = min(clock() - last, _LONGEST_TICK_S), clock()
            if self._pace.paused or self.playground.is_over or not self.tabs:
                continue
            left = round(passed_s * self._pace.speed * SECOND)
            try:
                while left > 0 and clock() < last + _WORK_PER_TICK_S:
                    self.playground.advance(min(left, _SLICE_US))
                    left -= _SLICE_US
            except Exception:
                self._give_up()
            self._announce()

    def _save(self, side: int) -> Message:
        run = self.playground.panes[side].run
        trace = run.trace()
        self._saves += 1
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '_', run.name)}-{trace.footer.hash[:8]}.jsonl.gz"
        path = f"/traces/{self._saves}/{name}"
        self.downloads[path] = trace
        if len(self.downloads) > _DOWNLOADS_KEPT:
            del self.downloads[next(iter(self.downloads))]
        footer = trace.footer
        return {
            "type": "saved",
            "side": side,
            "path": path,
            "name": name,
            "hash": footer.hash,
            "steps": footer.steps,
            "verdict": footer.verdict,
            "command": shlex.join(["dsim", "replay", name, *run.replay_flags]),
            "differs": footer.hash != run.end().digest.hex(),
        }

    def _give_up(self) -> None:
        self.playground.trouble = "This is a fault in dsim. The terminal has the details."
        self._complain(traceback.format_exc())

    def _announce(self) -> None:
        for tab in self.tabs:
            tab.has_news = True
            tab.wake.set()
