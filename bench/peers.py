"""Other tracers, each asked for as nearly the same values as it can give."""

import re
import shlex

from .process import Failure, Run, output_of
from .tool import Job, Tool, count_lines

C_CALL_FORMAT = r'"price(qty=%ld, user=%s, order={id=%ld, item=%s})\n"'
C_CALL_END = b"user=ada, order={id=42, item=lamp})"


class Bpftrace(Tool):
    executable = "bpftrace"

    def run_script(self, script: str, job: Job) -> list[str]:
        workload = shlex.join(job.program.command(job.calls))
        return [self.executable, "-o", str(job.output), "-e", script, "-c", workload]

    @staticmethod
    def site(job: Job) -> str:
        return f'"{job.program.path}":"{job.program.function}"'


class BpftraceCount(Bpftrace):
    name = "bpftrace count()"
    records = "a count"

    def command(self, job: Job) -> list[str]:
        return self.run_script(f"uprobe:{self.site(job)} {{ @calls = count(); }}", job)

    def recorded(self, job: Job, run: Run) -> int:
        count = re.search(r"^@calls: (\d+)$", job.output.read_text(), re.MULTILINE)
        if not count:
            raise Failure("printed no count")
        return int(count[1])


class BpftracePrint(Bpftrace):
    """For C only: bpftrace follows returns with a uretprobe, which can crash a Go program."""

    name = "bpftrace printf()"
    records = "arguments, results"
    events_per_call = 2

    def command(self, job: Job) -> list[str]:
        script = f"""
            struct order {{ long id; char *item; }}
            uprobe:{self.site(job)} {{
                $order = (struct order *)arg2;
                printf({C_CALL_FORMAT}, arg0, str(arg1), $order->id, str($order->item));
            }}
            uretprobe:{self.site(job)} {{ printf("returned %ld\\n", retval); }}"""
        return self.run_script(script, job)

    def recorded(self, job: Job, run: Run) -> int:
        return count_lines(job.output, C_CALL_END) + count_lines(job.output, b"returned ")


class Delve(Tool):
    """For Go only."""

    name = "dlv trace"
    records = "arguments, results; no pointees"
    executable = "dlv"
    events_per_call = 2
    slowness = 500

    def command(self, job: Job) -> list[str]:
        path, *arguments = job.program.command(job.calls)
        pattern = f"^{re.escape(job.program.function)}$"
        return [
            self.executable,
            "trace",
            "--check-go-version=false",
            "--exec",
            path,
            pattern,
            "--",
            *arguments,
        ]

    def recorded(self, job: Job, run: Run) -> int:
        return sum(len(re.findall(r"> goroutine\(\d+\):", line.text)) for line in run.stderr)


class Gdb(Tool):
    """For C only."""

    name = "gdb dprintf"
    records = "arguments"
    executable = "gdb"
    slowness = 100

    def command(self, job: Job) -> list[str]:
        dprintf = f"dprintf {job.program.function},{C_CALL_FORMAT}, qty, user, order->id, order->item"
        # An empty DEBUGINFOD_URLS keeps the network out of the start-up time.
        gdb = ["env", "DEBUGINFOD_URLS=", self.executable, "-nx", "-batch"]
        return [*gdb, "-ex", dprintf, "-ex", "run", "--args", *job.program.command(job.calls)]

    def recorded(self, job: Job, run: Run) -> int:
        return count_lines(run.stdout, C_CALL_END)


class Uftrace(Tool):
    """For C only. It runs inside the process, which it must launch, and leaves formatting for later."""

    name = "uftrace record"
    records = "arguments, results; no pointees"
    executable = "uftrace"
    events_per_call = 2

    def command(self, job: Job) -> list[str]:
        function = job.program.function
        record = [self.executable, "record", "-d", str(job.output), "--no-libcall", "--no-event"]
        probes = ["-P", f"^{function}$", "-A", f"{function}@arg1,arg2/s,arg3/p", "-R", f"{function}@retval"]
        return [*record, *probes, *job.program.command(job.calls)]

    def recorded(self, job: Job, run: Run) -> int:
        report = output_of([self.executable, "report", "-d", job.output, "--no-pager"])
        calls = re.search(rf"(\d+) +{job.program.function}$", report, re.MULTILINE)
        return int(calls[1]) * self.events_per_call if calls else 0
