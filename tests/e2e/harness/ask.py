"""Runs scripts under `glim ask` and under bpftrace, and reads the records of ask, peek and --hist."""

import json
import re
import shutil

from .glim import finished
from .trace import parse_records


def bpftrace(processes, *arguments):
    assert shutil.which("bpftrace"), "these tests need Debian's bpftrace 0.17, which scripts/test installs"
    return processes.output("bpftrace", *arguments)


def private_copy(program, processes):
    """The program as ./NAME where the test's processes run. bpftrace probes a file, whoever runs it."""
    shutil.copy(program, processes.directory)
    return f"./{program.path.name}"


def lines(text):
    """Without the empty ones, which surround maps."""
    return [line for line in text.splitlines() if line]


def json_values(text):
    return [json.loads(line) for line in lines(text)]


def answer(glim, script, *arguments):
    """The lines that a script prints, if all goes well."""
    return lines(glim.output("ask", "-q", "-e", script, *arguments))


def failures(messages, reason):
    """How many evaluations the closing messages say were spoiled for this reason."""
    counts = re.findall(rf"^glim: .*{reason}.*, (once|[\d,]+)(?: times?)?", messages, re.M)
    return sum(1 if count == "once" else int(count.replace(",", "")) for count in counts)


class Run:
    """The standard output of any finished command with --json."""

    def __init__(self, process):
        assert finished(process).status == 0, process.stderr
        self.messages = process.stderr
        self.records = parse_records(process.stdout)
        self.summary = self.records[-1]
        assert (self.records[0]["event"], self.summary["event"]) == ("start", "summary")

    def of_kind(self, kind):
        return [record for record in self.records if record["event"] == kind]

    def only_map(self):
        (record,) = self.of_kind("map")
        return record

    def map(self, name):
        (record,) = (record for record in self.of_kind("map") if record["name"].lstrip("@") == name)
        return record

    def samples(self):
        return [record["values"] for record in self.of_kind("sample")]


def entries(record):
    return {tuple(entry["key"]): entry["value"] for entry in record["entries"]}
