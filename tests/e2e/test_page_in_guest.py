"""The state behind the live page, from a kernel probe. The guest is too slow for a browser."""

import json
import re
import signal
import urllib.request

import pytest
from harness.glim import finished
from harness.process import wait_until

SIZE = 5000
READER = f"while dd if=/dev/zero of=/dev/null bs={SIZE} count=20 status=none; do sleep 0.2; done"


@pytest.mark.guest_only
def test_a_script_over_vfs_read_draws_a_live_heatmap(glim, processes):
    script = "kretprobe:vfs_read { @bytes = hist(retval); }"
    process = glim.start("ask", "--all", "--budget", "off", "--web", "0", "-e", script)
    process.wait_for(lambda: re.search(r"http://\S+\n", process.stderr), "it served the page")
    url = re.search(r"http://\S+", process.stderr)[0].replace("/?", "/state?")
    processes.start("sh", "-c", READER)

    def columns_with_reads():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            state = json.load(answer)
        assert state["live"] and not state["ended"]
        return sum(
            heat["rows"][row] == [4096, 8191]
            for histogram in state["maps"]
            for heat in histogram["heat"][:1]
            for column in heat["columns"]
            for row in column[::2]
        )

    wait_until(columns_with_reads, "the first column")
    first = columns_with_reads()
    wait_until(lambda: columns_with_reads() >= first + 3, "more columns")
    process.signal(signal.SIGINT)
    assert finished(process).status == 0 and "[4K, 8K)" in process.stdout
