"""Drives fixtures/c/service.c and fixtures/go/service, which answer each command with one line.

work N   calls step(i, text) for i in 0..N-1
hold     enters hold(7), which answers, and stays there until the next line; then answers again
spin     starts a thread that calls step until the program ends, checking each result
"""

import os

from .process import wait_until

TEXT = "0123456789" * 24


def step_result(i):
    return 3 * i + 1


class Service:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self._answers = 0
        self._expect("ready")

    def _expect(self, answer):
        self._answers += 1
        self.process.wait_for(lambda: self.process.stdout.count("\n") >= self._answers, f"it said {answer!r}")
        assert self.process.stdout.splitlines()[self._answers - 1] == answer

    def _ask(self, command, answer):
        self.process.send(command)
        self._expect(answer)

    def work(self, count):
        self._ask(f"work {count}", f"sum {step_result(0) * count + 3 * count * (count - 1) // 2}")

    def hold(self):
        self._ask("hold", "holding")

    def release(self):
        self._ask("release", "released 8")

    def spin(self):
        self._ask("spin", "spinning")

    def quit(self):
        self.process.popen.stdin.close()
        assert self.process.wait().status == 0, self.process.stderr

    def code(self):
        """The program's instructions as they are in memory now, with any breakpoints."""
        executable = os.readlink(f"/proc/{self.pid}/exe")
        code = b""
        with open(f"/proc/{self.pid}/maps") as maps, open(f"/proc/{self.pid}/mem", "rb", 0) as memory:
            for fields in (line.rstrip("\n").split(maxsplit=5) for line in maps):
                if "x" in fields[1] and fields[5:] == [executable]:
                    start, end = (int(address, 16) for address in fields[0].split("-"))
                    code += os.pread(memory.fileno(), end - start, start)
        assert code
        return code

    def check_unharmed(self, code):
        """It has `code` again, still computes rightly and ends well."""
        wait_until(lambda: self.code() == code, "the target's code to be as it was")
        self.work(100)
        self.quit()
