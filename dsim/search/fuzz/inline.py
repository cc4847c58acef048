"""Runs jobs in this process: any closure works, and nothing guards against a hang."""

import os
from contextlib import redirect_stderr, redirect_stdout

from dsim.search.fuzz.jobs import Job, Reply, perform
from dsim.search.fuzz.target import Target


class Inline:
    job_s = 0.05

    def __init__(self, target: Target) -> None:
        self._target = target
        self._jobs: list[Job] = []

    def capacity(self) -> int:
        return 1

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self) -> list[tuple[Job, Reply]]:
        jobs, self._jobs = self._jobs, []
        with (
            open(os.devnull, "w", encoding="utf-8", errors="replace") as nowhere,  # noqa: PTH123
            redirect_stdout(nowhere),
            redirect_stderr(nowhere),
        ):
            return [(job, perform(self._target, job, lambda seed: None)) for job in jobs]

    def abandon(self) -> None:
        self._jobs.clear()
