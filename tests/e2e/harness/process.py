"""Child processes that cannot hang a test or outlive it."""

import os
import shlex
import signal
import subprocess
import time

from . import settings


def wait_until(condition, what):
    deadline = time.monotonic() + settings.PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Process:
    """Output goes to files, so that a child never blocks on it unless the test passes a pipe."""

    def __init__(self, argv, stem, stdout=None, env=None):
        self.argv = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in argv]
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        print("$", shlex.join(self.argv))  # pytest shows this with a failure
        with open(self._out, "wb") as out, open(self._err, "wb") as err:
            self.popen = subprocess.Popen(
                self.argv,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=out if stdout is None else stdout,
                stderr=err,
                cwd=stem.parent,
                env=env,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._out.read_bytes().decode()

    @property
    def stderr(self):
        return self._err.read_bytes().decode(errors="backslashreplace")

    @property
    def status(self):
        """None while it runs; minus the signal's number if one ended it."""
        return self.popen.poll()

    def send(self, line):
        self.popen.stdin.write(f"{line}\n".encode())

    def signal(self, number):
        self.popen.send_signal(number)

    def wait_for(self, condition, what):
        """Waits for something that this process must bring about while it lives."""
        wait_until(lambda: self.status is not None or condition(), what)
        assert condition(), f"{self.argv[0]} ended with {self.status} before {what}:\n{self.stderr}"

    def wait(self):
        self.popen.wait(settings.PATIENCE)
        return self

    def end(self):
        self.popen.stdin.close()
        if self.status is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        if self.popen.stdout:
            self.popen.stdout.close()


class Processes:
    """All that one test started."""

    def __init__(self, directory):
        self.directory = directory
        self._started = []

    def new_path(self, suffix=""):
        return self.directory / f"process{len(self._started)}{suffix}"

    def start(self, *argv, **options):
        self._started.append(Process(argv, self.new_path(), **options))
        return self._started[-1]

    def start_ready(self, *argv):
        """Returns once the command has printed its first line."""
        process = self.start(*argv)
        process.wait_for(lambda: "\n" in process.stdout, "it was ready")
        return process

    def output(self, *argv):
        """Standard output of a command that must succeed."""
        process = self.start(*argv).wait()
        assert process.status == 0, process.stderr
        return process.stdout

    def end_all(self):
        for process in reversed(self._started):
            process.end()
