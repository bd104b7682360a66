"""Help, wrong usage and `glim doctor`."""

import re
import sys

import pytest
from harness.glim import WITHOUT_PRIVILEGE, refusal


def test_help_names_the_commands(glim):
    text = glim.output("--help")
    assert all(command in text for command in ("trace", "list", "doctor"))


@pytest.mark.parametrize(
    "command, options",
    [
        ("trace", "--pid --json --output --duration --count --entry --max-depth --max-string --max-items"),
        ("list", "--pid --exe --json"),
    ],
    ids=["trace", "list"],
)
def test_help_has_options_and_examples(glim, command, options):
    text = glim.output(command, "--help")
    assert [option for option in options.split() if option not in text] == []
    assert "example" in text.lower() and f"glim {command} " in text


def test_version(glim):
    assert re.match(r"glim \d+\.\d+", glim.output("--version"))


@pytest.mark.parametrize(
    "arguments, named",
    [
        ("tarce", "tarce"),
        ("trace --no-such-option main -- true", "--no-such-option"),
        ("trace main", "-p"),
        ("trace -- true", ""),
        ("trace main --", ""),
        ("trace main -p", "-p"),
        ("trace main -p twelve", "twelve"),
        ("trace main -d soon -- true", "soon"),
        ("trace main -n many -- true", "many"),
        ("trace main -n 99999999999999999999999 -- true", "99999"),
        ("trace main --max-depth -1 -- true", "-1"),
        ("list", "--exe"),
        ("doctor surplus", "surplus"),
    ],
    ids=lambda words: words.replace(" ", "_"),
)
def test_wrong_usage(glim, arguments, named):
    process = glim.run(*arguments.split())
    assert (process.status, process.stdout) == (2, "")
    assert re.fullmatch(r"glim: .+\n", process.stderr) and named in process.stderr


def test_no_arguments(glim):
    process = glim.run()
    assert process.status == 2 and process.stderr and not process.stdout


def verdicts(text):
    return re.findall(r"^(ok|warn|FAIL)\b", text, re.MULTILINE)


def test_doctor_is_content_where_tracing_works(glim):
    text = glim.output("doctor")
    assert "ok" in verdicts(text) and "FAIL" not in verdicts(text)
    assert "BTF" in text and "uprobe" in text


def test_doctor_names_the_fix_for_missing_privilege(glim):
    process = glim.run("doctor", wrapper=WITHOUT_PRIVILEGE)
    assert process.status == 1 and "FAIL" in verdicts(process.stdout)
    assert re.search("sudo|root|CAP_", process.stdout)


@pytest.mark.parametrize("command", [("syscalls",), ("profile",)])
def test_a_signal_during_start_up_starts_no_command(glim, tmp_path, command):
    already_interrupted = (
        "import os, signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]);"
        "os.kill(os.getpid(), signal.SIGINT); os.execv(sys.argv[1], sys.argv[1:])"
    )
    process = glim.run(
        *command, "--", "touch", tmp_path / "ran", wrapper=[sys.executable, "-c", already_interrupted]
    )
    assert "the command was not started" in refusal(process)
    assert not (tmp_path / "ran").exists()
