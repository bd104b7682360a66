"""Runs one command and observes it from outside: what it says, when, and how much memory it takes."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

TIMEOUT_SECONDS = 120


class Failure(Exception):
    """A run that gave no figure worth reporting. The message is one line."""


@dataclass(frozen=True)
class Line:
    seconds: float  # since the command was started
    text: str


@dataclass(frozen=True)
class Run:
    stdout: Path
    stderr: list[Line]
    peak_bytes: int  # resident, of the largest process: the command or a descendant

    def last_line(self, prefix: str) -> Line:
        for line in reversed(self.stderr):
            if line.text.startswith(prefix):
                return line
        raise Failure(f"printed no line starting with {prefix!r}")


def output_of(command: Sequence[str | Path], directory: Path | None = None) -> str:
    """Runs a command that is not being measured and returns its standard output."""
    try:
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Failure(f"{command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise Failure(f"{command[0]}: {_complaint(done.returncode, done.stderr.splitlines())}")
    return done.stdout


def observe(command: Sequence[str], directory: Path) -> Run:
    """Runs a command in a directory, where its standard output is kept. Raises Failure unless it exits 0."""
    stdout, usage = directory / "stdout", directory / "usage"
    # GNU time rather than wait4: a child's peak starts at its parent's size, and Python is large.
    timed = ["/usr/bin/time", "--format=%M", f"--output={usage}", *command]
    with stdout.open("wb") as sink:
        start = time.monotonic()
        child = subprocess.Popen(
            timed,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    watchdog = threading.Timer(TIMEOUT_SECONDS, _kill_group, [child.pid])
    with child:
        assert child.stderr is not None
        watchdog.start()
        try:
            stderr = [Line(time.monotonic() - start, text.rstrip("\n")) for text in child.stderr]
            child.wait()
        except BaseException:
            _kill_group(child.pid)
            raise
        finally:
            watchdog.cancel()
    if time.monotonic() - start >= TIMEOUT_SECONDS:
        raise Failure(f"did not finish within {TIMEOUT_SECONDS} s")
    if child.returncode != 0:
        raise Failure(_complaint(child.returncode, [line.text for line in stderr]))
    return Run(stdout, stderr, int(usage.read_text()) * 1024)


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def _complaint(status: int, stderr: list[str]) -> str:
    last = next((text for text in reversed(stderr) if text.strip()), "no message")
    return f"exit status {status}: {last}"
