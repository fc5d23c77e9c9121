"""One library's process, which is stopped whenever it is not its turn.

A worker greets with "ok THREADS DESCRIPTION", then answers each line with a line:

    load CASE       "ok": it made the operands, and the right values of some of the result
    time SECONDS    "ok TIME": the best time of a call in that long, with the result checked
    memory          "ok BYTES": the case's peak beyond its operands and result (contractions only)

In place of "ok" it may say "error WHY".
"""

import contextlib
import ctypes
import os
import signal
import subprocess

from cases import Case
from libraries import Launch
from machine import usable_cpus

PR_SET_PDEATHSIG = 1


class WorkerError(Exception):
    """The library failed, crashed or gave a wrong result."""


class Worker:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.description = self._start()

    def load(self, case: Case) -> None:
        if self._process.poll() is not None:  # an earlier case crashed it
            self.close()
            self._start()
        self._ask(f"load {case.request}")

    def time(self, seconds: float) -> float:
        return float(self._ask(f"time {seconds}"))

    def extra_bytes(self) -> int | None:
        """None where the system does not tell a process's peak."""
        try:
            return int(self._ask("memory"))
        except WorkerError:
            return None

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _start(self) -> str:
        self._process = subprocess.Popen(
            self.launch.command,
            env=self.launch.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # or the shell's `fg` would wake every worker
            preexec_fn=self._confine,
        )
        try:
            threads, _, description = self._answer().partition(" ")
            if int(threads) != self.launch.threads:
                raise WorkerError(f"has {threads} threads, not {self.launch.threads}")
        except WorkerError:
            self.close()
            raise
        return description

    def _confine(self) -> None:
        """Gives the worker one CPU for each thread, and ends it with the driver even if stopped."""
        os.sched_setaffinity(0, usable_cpus()[: self.launch.threads])
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def _ask(self, request: str) -> str:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # the missing answer will tell
            os.write(self._process.stdin.fileno(), f"{request}\n".encode())
        return self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        line: str = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            raise WorkerError(signal.strsignal(-status) if status < 0 else f"exit status {status}")
        os.kill(self._process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        status_word, _, rest = line.strip().partition(" ")
        if status_word != "ok":
            raise WorkerError(rest)
        return rest
