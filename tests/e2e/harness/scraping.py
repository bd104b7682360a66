"""Asks glim's server for things, reads its metrics, and drives fixtures/c/metered.c."""

import http.client
import os
import re
import signal
import socket

from . import settings
from .glim import finished

URL = re.compile(r"http://(\[[^]]+\]|[^:/]+):(\d+)/\?token=([\w.~-]+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"')
SAMPLE = re.compile(rf"(\w+)(?:\{{((?:{LABEL.pattern},?)+)\}})? (?P<number>\S+)")


def _unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


class Metrics:
    """One scrape. Every line must be well formed, and no series or family may come twice."""

    def __init__(self, text):
        self.text, self.types, self.samples = text, {}, {}
        assert text.endswith("\n")
        for line in text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                family, kind = line.split()[2:]
                assert family not in self.types
                self.types[family] = kind
            elif not line.startswith("# HELP "):
                found = SAMPLE.fullmatch(line)
                assert found, line
                labels = tuple((name, _unescape(value)) for name, value in LABEL.findall(found[2] or ""))
                assert found[1].startswith(family) and (found[1], labels) not in self.samples, line
                number = found["number"]
                self.samples[found[1], labels] = int(number) if number.isdigit() else float(number)

    def get(self, name, **labels):
        return self.samples.get((name, tuple(labels.items())))

    def by(self, name, label):
        return {dict(labels)[label]: value for (each, labels), value in self.samples.items() if each == name}

    def buckets(self, name, **labels):
        """The cumulative counts, by upper edge."""
        return {
            float(others[-1][1]): count
            for (each, others), count in self.samples.items()
            if each == f"{name}_bucket" and dict(others[:-1]) == labels
        }


class Served:
    """A glim with --web, whose probes are in place."""

    def __init__(self, glim, command, *arguments, address="0", token=None):
        environment = {**os.environ, "GLIM_WEB_TOKEN": token} if token else None
        self.process = glim.start(command, "--web", address, *arguments, env=environment)
        self.process.wait_for(lambda: URL.search(self.process.stderr), "it printed its URL")
        host, port, self.token = URL.search(self.process.stderr).groups()
        self.address = (host.strip("[]"), int(port))
        self.process.wait_for(lambda: self.request("/metrics").status == 200, "it had metrics")

    def connection(self):
        return http.client.HTTPConnection(*self.address, timeout=settings.PATIENCE)

    def request(self, path, method="GET", token=True, **headers):
        connection = self.connection()
        connection.request(method, f"{path}?token={self.token}" if token else path, headers=headers)
        reply = connection.getresponse()
        reply.body = reply.read()
        connection.close()
        return reply

    def metrics(self, condition=lambda metrics: True):
        """The first scrape that meets the condition."""
        last = None

        def is_met():
            nonlocal last
            if not (last and condition(last)):
                last = Metrics(self.request("/metrics").body.decode())
            return condition(last)

        self.process.wait_for(is_met, "its metrics were as expected")
        return last

    def raw(self, sent, window=None):
        """A socket that has sent these bytes."""
        client = socket.socket()
        client.settimeout(settings.PATIENCE)
        if window:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        client.connect(self.address)
        client.sendall(sent)
        return client

    def stop(self):
        self.process.signal(signal.SIGINT)
        assert finished(self.process).status == 0, self.process.stderr
        return self.process


class Metered:
    def __init__(self, processes, program):
        self.process = processes.start_ready(program)
        self.target = ["-p", self.process.pid, "--budget", "off"]

    def _ask(self, commands):
        before = self.process.stdout.count("\n")
        self.process.send("\n".join(commands))
        self.process.wait_for(
            lambda: self.process.stdout.count("\n") == before + len(commands), "it answered"
        )
        return self.process.stdout.splitlines()[before:]

    def take(self, *calls):
        """Each is (key, value, times)."""
        self._ask([f"take {value} {times} {os.fsencode(key).hex()}" for key, value, times in calls])

    def nap(self, lengths):
        """For each, the least and the most seconds that the call can have taken."""
        answers = self._ask([f"nap {microseconds}" for microseconds in lengths])
        return [tuple(int(number) / 1e9 for number in answer.split()) for answer in answers]
