"""One library's process, which is stopped whenever it is not its turn.

A worker greets with "ok THREADS DESCRIPTION", then answers each line with a line:

    load CASE       "ok": it made the operands, and the right values of some of the result
    time SECONDS    "ok TIME": the best time of a call in that long, with the result checked
    memory          "ok BYTES": the case's peak beyond its operands and result (contractions only)

In place of "ok" it may say "error WHY". workers/network_worker.py answers more requests.
"""

import contextlib
import ctypes
import math
import os
import select
import signal
import subprocess

from cases import Case
from libraries import Launch
from machine import usable_cpus

PR_SET_PDEATHSIG = 1


class WorkerError(Exception):
    """The library failed, crashed or gave a wrong result."""


class OverdueError(WorkerError):
    """The worker did not answer in time, and was ended."""


class Worker:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.description = self._start()

    def load(self, case: Case) -> None:
        self.ask("load", case.request)

    def ask(self, request: str, argument: str = "", patience: float = math.inf) -> str:
        """A request that does not need an earlier one to have succeeded. `patience` is seconds."""
        if self._process.poll() is not None:  # an earlier case crashed it
            self.restart()
        return self._ask(f"{request} {argument}", patience)

    def restart(self) -> None:
        self.close()
        self._start()

    def time(self, seconds: float) -> float:
        return float(self._ask(f"time {seconds}"))

    def extra_bytes(self) -> int | None:
        """None where the system does not tell a process's peak."""
        try:
            return int(self._ask("memory"))
        except WorkerError:
            return None

    def kill(self) -> None:
        """With its own process group, since cotengra's pool would outlive it and hold its pipes."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> None:
        self.kill()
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

    def _ask(self, request: str, patience: float = math.inf) -> str:
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # the missing answer will tell
            os.write(self._process.stdin.fileno(), f"{request}\n".encode())
        if patience < math.inf and not select.select([self._process.stdout], [], [], patience)[0]:
            self.kill()
            raise OverdueError(f"no answer in {patience:.3g} s")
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
