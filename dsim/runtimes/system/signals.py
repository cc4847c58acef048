"""One process's signals. As in CPython, a handler runs in the main thread, whoever was sent it."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dsim.kernel.timers import Timer
from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait, WaitQueue
from dsim.world.signals import HARMLESS, name_of
from dsim_traces.records import Violation

DEFAULT, IGNORE = int(signal.SIG_DFL), int(signal.SIG_IGN)
_STOPPING = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
# A shell reports death by a signal as this plus its number, and many handlers exit with the same.
_STATUS_BASE = 128
_NOTHING = Wait("nothing")


def signals_of(process: Process) -> "Signals":
    return process.slots.find(Signals) or process.slots.put(Signals, Signals(process))


def send(process: Process, number: int) -> None:
    """From a plan or a scenario. It arrives in a step of its own, which a pause holds back."""
    signals = signals_of(process)
    if not process.has_ended:
        if not signals.sent:
            process.on_end.append(partial(_take_host_down, process))
        signals.sent.add(number)
        process.engine.timer(process.boot, 0, name_of(number), partial(signals.arrive, number))


def _take_host_down(process: Process) -> None:
    """A restart of a host that is still up would cut its power first."""
    if process.boot.alive:
        process.engine.timer(process.boot, 0, "exit", process.host.kill)


class Signals:
    def __init__(self, process: Process) -> None:
        self.process = process
        # Python sets these up as it starts.
        self.handlers: dict[int, Any] = {
            signal.SIGINT: signal.default_int_handler,
            signal.SIGPIPE: IGNORE,
            signal.SIGXFSZ: IGNORE,
        }
        # Those that came from outside, so that dying of them is no fault of the program's.
        self.sent: set[int] = set()
        self.blocked: set[int] = set()
        self.held: set[int] = set()
        self.waiters = WaitQueue()
        self.handled = 0
        self.wakeup_descriptor = -1
        self.alarm: Timer | None = None
        self.alarm_due_us = self.alarm_interval_us = 0.0
        self._pending: set[int] = set()
        self._was_interrupted = False
        process.excuses = self._excuses
        process.on_end.append(partial(self.set_alarm, 0, 0))

    def arrive(self, number: int) -> None:
        process, handler = self.process, self.handlers.get(number, DEFAULT)
        if process.has_ended:
            return
        if number in self.blocked:
            self.held.add(number)
            self.waiters.wake()
        elif callable(handler):
            self._pending.add(number)
            if self.wakeup_descriptor >= 0:
                with suppress(OSError):
                    thing = descriptors_of(process).get(self.wakeup_descriptor)
                    thing.write(memoryview(bytes([number])))
            if running.thread is process.main:
                self._run_handlers()
            else:
                process.interrupt_main(self._run_handlers)
        elif handler == DEFAULT and number in _STOPPING:
            raise refusal(f"Stopping a process with {name_of(number)}", "Pause its host")
        elif handler == DEFAULT and number not in HARMLESS:
            self._die(number)

    def block(self, numbers: set[int]) -> None:
        self.blocked = numbers - {signal.SIGKILL, signal.SIGSTOP}
        for number in sorted(self.held - self.blocked):
            self.held.discard(number)
            self.arrive(number)

    def set_alarm(self, delay_us: float, interval_us: float) -> None:
        process, clock = self.process, self.process.host.clock
        if self.alarm is not None:
            self.alarm.cancel()
        self.alarm, self.alarm_interval_us = None, 0
        if delay_us and not process.has_ended:
            self.alarm_due_us, self.alarm_interval_us = clock.monotonic() + delay_us, interval_us
            span = clock.span(round(delay_us))
            self.alarm = process.engine.timer(process.boot, span, "SIGALRM", self._ring)

    def is_asked_for(self, status: object) -> bool:
        """Whether exiting with this status only says that a signal from outside has worked."""
        return isinstance(status, int) and status - _STATUS_BASE in self.sent

    def _ring(self) -> None:
        self.alarm = None
        self.set_alarm(self.alarm_interval_us, self.alarm_interval_us)
        self.arrive(signal.SIGALRM)

    def _run_handlers(self) -> None:
        while self._pending and not self.process.has_ended:
            number = min(self._pending)
            self._pending.remove(number)
            if self._pending:  # This handler may raise.
                self.process.interrupt_main(self._run_handlers)
            handler: Callable[..., object] | int = self.handlers.get(number, DEFAULT)
            if callable(handler):
                self.handled += 1
                self._was_interrupted |= number == signal.SIGINT
                self.process.engine.emit("program", {"handles": name_of(number)})
                handler(int(number), sys._getframe(1))

    def _excuses(self, error: BaseException) -> bool:
        """Whether this exception out of the main thread is how a signal ends the process."""
        if isinstance(error, KeyboardInterrupt) and self._was_interrupted:
            self._note_death(signal.SIGINT)
            return True
        is_exit = isinstance(error, SystemExit) and bool(self.sent)
        code = getattr(error, "code", None)
        return is_exit and (code in (None, 0) or self.is_asked_for(code))

    def _note_death(self, number: int) -> None:
        process, engine, name = self.process, self.process.engine, name_of(number)
        process.killed_by = number
        engine.emit("program", {"killed": name})
        if number not in self.sent:
            text = f"The process on {process.host.name} was killed by its own {name}."
            engine.report(
                Violation("exit status 0", engine.log.count, text, engine.now, recorded=True)
            )

    def _die(self, number: int) -> None:
        process = self.process
        self._note_death(number)
        process.end()
        process.main.wait = None  # An event loop that is at rest would be resumed by its timers.
        if (thread := running.thread) and thread.process is process:
            thread.block(_NOTHING)  # It does not come back.
